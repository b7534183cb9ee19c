"""The gRPC channel that a client, its copies and its streams share."""

import logging
import random
import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import grpc

from compass.v1 import (
    budgets_pb2_grpc,
    channel_access_pb2_grpc,
    comms_pb2_grpc,
    delivery_pb2_grpc,
    file_pb2_grpc,
    identity_pb2_grpc,
    notify_pb2_grpc,
    oversight_pb2_grpc,
    request_pb2_grpc,
    review_pb2_grpc,
    schedule_pb2_grpc,
    task_pb2_grpc,
    team_pb2_grpc,
    webhook_pb2_grpc,
)
from compass_client._channel_ids import ChannelIds
from compass_client._errors import CompassError
from compass_client._post_batches import PostBatches
from compass_client._settings import Endpoint

if TYPE_CHECKING:
    from compass.v1.budgets_pb2_grpc import BudgetServiceAsyncStub
    from compass.v1.channel_access_pb2_grpc import ChannelAccessServiceAsyncStub
    from compass.v1.comms_pb2_grpc import CommsServiceAsyncStub
    from compass.v1.delivery_pb2_grpc import DeliveryServiceAsyncStub
    from compass.v1.file_pb2_grpc import FileServiceAsyncStub
    from compass.v1.identity_pb2_grpc import IdentityServiceAsyncStub
    from compass.v1.notify_pb2_grpc import NotifyServiceAsyncStub
    from compass.v1.oversight_pb2_grpc import OversightServiceAsyncStub
    from compass.v1.request_pb2_grpc import RequestServiceAsyncStub
    from compass.v1.review_pb2_grpc import ReviewServiceAsyncStub
    from compass.v1.schedule_pb2_grpc import ScheduleServiceAsyncStub
    from compass.v1.task_pb2_grpc import TaskServiceAsyncStub
    from compass.v1.team_pb2_grpc import TeamServiceAsyncStub
    from compass.v1.webhook_pb2_grpc import WebhookServiceAsyncStub

log = logging.getLogger("compass_client.connection")

# Moving to another node takes less, and is no cause for alarm.
_QUIET_SECONDS = 2
_TRY_SECONDS = 1

_OPTIONS = (
    # A silent peer is noticed within 25 s. The server allows a ping every 10 s.
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # Left alone, gRPC waits up to two minutes between attempts to connect.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    # Otherwise every client would take the first address of a name that has several.
    ("grpc.service_config", '{"loadBalancingConfig":[{"pick_first":{"shuffleAddressList":true}}]}'),
    # Otherwise all clients of a process share one socket, and its backoff.
    ("grpc.use_local_subchannel_pool", 1),
    # Sizing the window by probes costs a ping and its answer for nearly every frame.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 * 1024 * 1024),
    # A page of history can be far above the default of 4 MiB.
    ("grpc.max_receive_message_length", -1),
)


def backoff() -> Iterator[float]:
    """Seconds to wait before each retry, jittered so that a fleet does not return all at once."""
    ceiling = 0.2
    while True:
        yield random.uniform(ceiling / 4, ceiling)
        ceiling = min(ceiling * 2, 2.0)


class Outage:
    """The attempts of a stream to reconnect. It warns once, and only if they go on failing."""

    def __init__(self) -> None:
        self._delays = backoff()
        self._began_at: float | None = None
        self._warned = False

    def report(self, error: Exception) -> None:
        if self._began_at is None:
            self._began_at = time.monotonic()
            log.info("Reconnecting. %s", error)
        elif not self._warned and time.monotonic() - self._began_at > _QUIET_SECONDS:
            self._warned = True
            log.warning("Reconnecting. %s", error)

    def next_delay(self) -> float:
        return next(self._delays)


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float, retry_for: float) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self.retry_for = retry_for
        self.posts = PostBatches(lambda: self.comms, timeout)
        self.channel_ids = ChannelIds()
        # By the name of the agent.
        self.dm_ids = ChannelIds()
        self._tried_until = 0.0
        self._channel: grpc.aio.Channel | None = None
        self._is_closed = False

    @cached_property
    def comms(self) -> "CommsServiceAsyncStub":
        return comms_pb2_grpc.CommsServiceStub(self._open())

    @cached_property
    def delivery(self) -> "DeliveryServiceAsyncStub":
        return delivery_pb2_grpc.DeliveryServiceStub(self._open())

    @cached_property
    def files(self) -> "FileServiceAsyncStub":
        return file_pb2_grpc.FileServiceStub(self._open())

    @cached_property
    def identity(self) -> "IdentityServiceAsyncStub":
        return identity_pb2_grpc.IdentityServiceStub(self._open())

    @cached_property
    def oversight(self) -> "OversightServiceAsyncStub":
        return oversight_pb2_grpc.OversightServiceStub(self._open())

    @cached_property
    def requests(self) -> "RequestServiceAsyncStub":
        return request_pb2_grpc.RequestServiceStub(self._open())

    @cached_property
    def schedules(self) -> "ScheduleServiceAsyncStub":
        return schedule_pb2_grpc.ScheduleServiceStub(self._open())

    @cached_property
    def tasks(self) -> "TaskServiceAsyncStub":
        return task_pb2_grpc.TaskServiceStub(self._open())

    @cached_property
    def webhooks(self) -> "WebhookServiceAsyncStub":
        return webhook_pb2_grpc.WebhookServiceStub(self._open())

    @cached_property
    def channel_access(self) -> "ChannelAccessServiceAsyncStub":
        return channel_access_pb2_grpc.ChannelAccessServiceStub(self._open())

    @cached_property
    def budgets(self) -> "BudgetServiceAsyncStub":
        return budgets_pb2_grpc.BudgetServiceStub(self._open())

    @cached_property
    def review(self) -> "ReviewServiceAsyncStub":
        return review_pb2_grpc.ReviewServiceStub(self._open())

    @cached_property
    def notify(self) -> "NotifyServiceAsyncStub":
        return notify_pb2_grpc.NotifyServiceStub(self._open())

    @cached_property
    def teams(self) -> "TeamServiceAsyncStub":
        return team_pb2_grpc.TeamServiceStub(self._open())

    def is_worth_a_call(self) -> bool:
        """For streams that have failed, of which it may have thousands.

        While gRPC is failing to connect, it goes on trying by itself. While it is finding out, one
        call at a time is enough.
        """
        state = self._open().get_state(try_to_connect=True)
        if state is grpc.ChannelConnectivity.READY:
            return True
        if (
            state is grpc.ChannelConnectivity.TRANSIENT_FAILURE
            or time.monotonic() < self._tried_until
        ):
            return False
        self._tried_until = time.monotonic() + _TRY_SECONDS
        return True

    async def connect(self) -> None:
        """Fail as a call would if no node can be reached, but with nothing sent that matters."""
        channel = self._open()
        if channel.get_state() is grpc.ChannelConnectivity.READY:
            return
        check: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            await check(b"", timeout=self.timeout)
        except grpc.aio.AioRpcError:
            if channel.get_state() is not grpc.ChannelConnectivity.READY:
                raise

    async def close(self) -> None:
        if self._channel is not None:
            self._is_closed = True
            await self._channel.close()

    def refuse_if_closed(self) -> None:
        if self._is_closed:
            raise CompassError("This Client is closed. Await its calls first, or make a new one.")

    def _open(self) -> grpc.aio.Channel:
        # gRPC crashes the process if a stub is made on a closed channel.
        self.refuse_if_closed()
        # On first use, because a channel belongs to the event loop that is running then.
        if self._channel is None:
            target = f"dns:///{self.endpoint.url}"
            # An http_proxy variable must not carry loopback traffic, and its key, off the machine.
            options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not self.endpoint.is_loopback)))
            if self.endpoint.tls:
                trust = grpc.ssl_channel_credentials(self.endpoint.ca_certificates)
                self._channel = grpc.aio.secure_channel(target, trust, options)
            else:
                self._channel = grpc.aio.insecure_channel(target, options)
        return self._channel
