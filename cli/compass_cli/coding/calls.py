"""The few calls that a hook makes: blocking, never retried, and under one deadline."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import grpc

from compass_cli.coding.connection import Connection

if TYPE_CHECKING:
    from compass.v1.identity_pb2 import GetCurrentIdentityResponse
    from compass_client import Batch

# FetchRequest(max_messages=40, max_bytes=8000): about what one briefing shows. With no mail the
# answer is empty too, so the usual hook call never loads protobuf.
FETCH_NOW = b"\x10\x28\x18\xc0\x3e"
# The start of its field `turn_id`, for 36 bytes.
TURN_ID_FIELD = b"\x32\x24"

PATIENCE_SECONDS = 2


class TurnCancelled(Exception):
    """Its text is the handle of the person who did it."""


class Calls:
    def __init__(self, connection: Connection) -> None:
        target = f"dns:///{connection.url}"
        options = [
            # An http_proxy variable must not carry loopback traffic, and its key, off the machine.
            ("grpc.enable_http_proxy", int(not connection.is_loopback)),
            ("grpc.max_reconnect_backoff_ms", 1_000),
        ]
        if connection.tls:
            trusted = None
            if connection.ca_file:
                with open(connection.ca_file, "rb") as file:
                    trusted = file.read()
            trust = grpc.ssl_channel_credentials(trusted)
            self._channel = grpc.secure_channel(target, trust, options)
        else:
            self._channel = grpc.insecure_channel(target, options)
        self._metadata: tuple[tuple[str, str], ...] = (
            ("authorization", f"Bearer {connection.key}"),
        )
        if connection.workspace:
            self._metadata += (("compass-workspace", connection.workspace),)
        self._patience: float = PATIENCE_SECONDS

    def close(self) -> None:
        self._channel.close()

    def allow(self, seconds: float) -> None:
        """How long the calls from now on may take in all."""
        self._patience = seconds

    def fetch(self, wait: float = 0, *, is_wide: bool = False, turn_id: str = "") -> "Batch | None":
        """A wide fetch takes the server's limits, to reach past mail that is shown and unacked."""
        request = b"" if is_wide else FETCH_NOW
        if turn_id:
            request += TURN_ID_FIELD + turn_id.encode()
        if wait:
            from compass.v1.delivery_pb2 import FetchRequest

            request += FetchRequest(wait_ms=int(wait * 1_000)).SerializeToString()
        if not (answer := self._call("DeliveryService/Fetch", request)):
            return None
        from compass.v1.delivery_pb2 import FetchResponse
        from compass_client._mail import fetched_batch

        if (response := FetchResponse.FromString(answer)).cancelled_by:
            raise TurnCancelled(response.cancelled_by)
        batch = fetched_batch(response)
        return batch if batch.deliveries else None

    def ack(self, message_ids: Sequence[str]) -> None:
        from compass.v1.delivery_pb2 import AckRequest

        self._call("DeliveryService/Ack", AckRequest(message_ids=message_ids).SerializeToString())

    def begin_turn(self, message_ids: Sequence[str], lease_seconds: int, turn_id: str = "") -> str:
        from compass.v1.delivery_pb2 import BeginTurnRequest, BeginTurnResponse

        request = BeginTurnRequest(
            turn_id=turn_id, lease_seconds=lease_seconds, message_ids=message_ids
        )
        answer = self._call("DeliveryService/BeginTurn", request.SerializeToString())
        return BeginTurnResponse.FromString(answer).turn_id

    def end_turn(self, turn_id: str, *, failed: bool = False) -> None:
        from compass.v1.delivery_pb2 import EndTurnRequest

        request = EndTurnRequest(
            turn_id=turn_id, failed=failed, reason="The model's API failed." if failed else ""
        )
        self._call("DeliveryService/EndTurn", request.SerializeToString())

    def whoami(self) -> "GetCurrentIdentityResponse":
        from compass.v1.identity_pb2 import GetCurrentIdentityResponse

        answer = self._call("IdentityService/GetCurrentIdentity", b"")
        return GetCurrentIdentityResponse.FromString(answer)

    def _call(self, method: str, request: bytes) -> bytes:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        call = self._channel.unary_unary(f"/compass.v1.{method}", None, None)
        began = time.monotonic()
        try:
            return call(request, timeout=max(self._patience, 0), metadata=self._metadata)
        finally:
            self._patience -= time.monotonic() - began
