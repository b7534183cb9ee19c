"""The writing half of a Listen stream.

A frame is composed only when it can be written at once. So a reader that stalls has nothing
queued, and access is judged at the moment of hand-over.
"""

import time
from collections.abc import Awaitable, Callable

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.fanout.access_lease import AccessLease
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.stream.frames import MailFrame
from compass_api.delivery.stream.wakeup import Wakeup
from compass_core.mail.records import EncodedMessage, LogPosition
from compass_core.settings import KIB

_WINDOW_FRAMES = 4
_CONTROL_BYTES = 512 * KIB
_SLOW_CLIENT_SECONDS = 1


class StreamWriter:
    def __init__(self, cache: MessageCache, write: Callable[[bytes], Awaitable[None]]) -> None:
        self.readers: dict[int, Reader] = {}
        self._cache = cache
        self._write = write
        self._ready: dict[Reader, None] = {}
        # All that is no mail, each as the bytes of a frame of its own.
        self._control: list[bytes] = []
        self._control_bytes = 0
        self._sent = self._received = 0
        self._loaded: dict[LogPosition, EncodedMessage] = {}
        self._has_work = Wakeup()
        self._wrote = Wakeup()
        self._closing = False
        self._is_writing = False
        self._last_mail_at = 0.0

    def consider(self, reader: Reader) -> None:
        if not self._ready:
            self._has_work.wake()
        self._ready[reader] = None

    def forget(self, reader: Reader) -> None:
        del self.readers[reader.slot]
        self._ready.pop(reader, None)

    def send(self, response: pb.ListenResponse) -> None:
        self._control.append(response.SerializeToString())
        self._control_bytes += len(self._control[-1])
        self._has_work.wake()

    def detached(self, slot: int, reason: pb.DetachReason.ValueType, detail: str) -> None:
        self.send(
            pb.ListenResponse(detached=[pb.Detached(slot=slot, reason=reason, detail=detail)])
        )

    def heartbeat(self) -> None:
        if not self._control:
            self.send(pb.ListenResponse())

    def waits_for_client(self, reader: Reader) -> bool:
        """Whether the reader's mail stands still because the client does not read."""
        return (
            reader in self._ready
            and (self._is_writing or not self._may_send_mail())
            and time.monotonic() - self._last_mail_at > _SLOW_CLIENT_SECONDS
        )

    def received(self, frame: int) -> None:
        if frame > self._received:
            self._received = min(frame, self._sent)
            if self._ready:
                self._has_work.wake()

    async def has_room(self) -> None:
        """Wait while the client leaves its answers unread."""
        while self._control_bytes > _CONTROL_BYTES:
            await self._wrote.wait()

    def close(self) -> None:
        """Make `run` return once the answers so far are written."""
        self._closing = True
        self._has_work.wake()

    async def run(self) -> None:
        while self._control or not self._closing:
            if not (self._control or self._may_send_mail()):
                await self._has_work.wait()
                continue
            parts = self._take_control() if self._control else []
            # Mail must not overtake the answers that precede it.
            frame = self._compose() if not self._control and self._may_send_mail() else None
            if frame is not None and frame.has_mail:
                self._sent += 1
                self._last_mail_at = time.monotonic()
                parts.append(frame.serialise(self._sent))
            if parts:
                self._is_writing = True
                await self._write(b"".join(parts))
                self._is_writing = False
                self._wrote.wake()
            if frame is not None and frame.blocked:
                await self._load(frame)

    def _may_send_mail(self) -> bool:
        in_flight = self._sent - self._received
        return bool(self._ready) and in_flight < _WINDOW_FRAMES and not self._closing

    def _take_control(self) -> list[bytes]:
        """Clients read a frame in field order, so it ends where that order would step back."""
        parts: list[bytes] = []
        size = 0
        for part in self._control:
            # The first byte is the field's tag.
            if size >= _CONTROL_BYTES or (parts and part[:1] < parts[-1][:1]):
                break
            parts.append(part)
            size += len(part)
        del self._control[: len(parts)]
        self._control_bytes -= size
        return parts

    def _compose(self) -> MailFrame:
        loaded, self._loaded = self._loaded, {}
        frame = MailFrame(self._cache, loaded)
        ready, self._ready = iter(self._ready), {}
        again = []
        is_valid: dict[AccessLease, bool] = {}
        for reader in ready:
            access = reader.access
            if access not in is_valid:
                is_valid[access] = access.is_valid()
            if not is_valid[access]:
                access.after_next_look(reader.wake)
            elif (request := reader.request_batch()) is not None:
                if frame.add(reader, request):
                    again.append(reader)
                if frame.is_full:
                    break
        # Those not reached go before those just served.
        self._ready = dict.fromkeys([*frame.blocked, *ready, *again])
        return frame

    async def _load(self, frame: MailFrame) -> None:
        for workspace_id, locations in frame.missing.items():
            self._loaded |= await self._cache.load(workspace_id, locations)
        if not self._loaded:
            # The database no longer has what they were owed.
            for reader in frame.blocked:
                reader.need_replay()
