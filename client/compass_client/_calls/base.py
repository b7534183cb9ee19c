"""What all unary calls share: the key, the deadline, typed errors, retries and paging."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar

import grpc
from google.protobuf.message import Message

from compass.names import ID
from compass.rpcs import is_safe_to_repeat, rules_for
from compass.v1.identity_pb2 import GetCurrentIdentityRequest
from compass.v1.options_pb2 import PERMISSION_OPTIONAL_KEY
from compass_client._arguments import strings
from compass_client._calls import running_turns
from compass_client._connection import Connection, backoff
from compass_client._errors import (
    InvalidArgument,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
    error_of_call,
)
from compass_client._settings import Credentials

_PAGE_SIZE = 1_000
_MOST_REQUEST_BYTES = 4 * 1024 * 1024
# A call that fails sooner was turned away, rather than cut for being silent.
_SHORTEST_IDLE_SECONDS = 0.9


class WaitCut(Exception):
    """A waiting call was broken off part of the way, as a proxy does to any that is silent."""


class _Page(Protocol):
    next_page_token: str


Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response")
Page = TypeVar("Page", bound=_Page)


def is_id(text: str) -> bool:
    return ID.fullmatch(text) is not None


def listed(names: Iterable[str]) -> list[str]:
    """A lone string counts as one name, not as its letters. A dict gives its keys."""
    return strings(names.keys() if isinstance(names, Mapping) else names)


class Calls:
    _connection: Connection
    _credentials: Credentials

    def _require_key(self) -> None:
        if not self._credentials.key:
            raise Unauthenticated(
                f"There is no key for {self._connection.endpoint.url}. Set COMPASS_KEY."
            )

    async def _call(
        self,
        method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]",
        request: Request,
        *,
        wait: float = 0,
    ) -> Response:
        """When no answer comes, it is tried again if the proto says that a repeat is safe.

        `wait`: how long the server may keep it. With any, be ready for WaitCut.
        """

        def attempt(is_repeatable: bool) -> Awaitable[Response]:
            return method(
                request,
                metadata=self._credentials.metadata(),
                timeout=self._connection.timeout + wait,
                wait_for_ready=not is_repeatable,
            )

        return await self._insist(attempt, request, wait)

    async def _insist(
        self,
        attempt: Callable[[bool], Awaitable[Response]],
        request: Message,
        wait: float = 0,
        *,
        in_quick_turn: bool = False,
    ) -> Response:
        if rules_for(request).permission != PERMISSION_OPTIONAL_KEY:
            self._require_key()
        if (size := request.ByteSize()) > _MOST_REQUEST_BYTES:
            raise await self._too_large(size)
        repeatable = is_safe_to_repeat(request)
        connection, delays = self._connection, backoff()
        if not in_quick_turn:
            await running_turns.until_on_record(self._credentials.key, connection.timeout)
        give_up_at = None
        while True:
            began = time.monotonic()
            is_sent = False
            try:
                # No status tells a call that found no connection from one that was cut off.
                if not repeatable:
                    await connection.connect()
                is_sent = True
                return await attempt(repeatable)
            except grpc.aio.UsageError:
                connection.refuse_if_closed()
                raise
            except grpc.aio.AioRpcError as failure:
                error = error_of_call(failure, connection.endpoint.url)
                # A node that is stopping cancels only the calls that it has not begun.
                turned_away = failure.code() is grpc.StatusCode.CANCELLED
                may_repeat = repeatable or not is_sent or turned_away
            was_held = _SHORTEST_IDLE_SECONDS < time.monotonic() - began < connection.timeout + wait
            if wait and was_held and isinstance(error, Unavailable):
                raise WaitCut
            if isinstance(error, ResourceExhausted) and error.retry_after is not None:
                delay = error.retry_after + next(delays)
            elif isinstance(error, Unavailable) and may_repeat:
                delay = next(delays)
            else:
                raise error
            give_up_at = give_up_at or time.monotonic() + connection.retry_for
            if time.monotonic() + delay > give_up_at:
                raise error
            await asyncio.sleep(delay)

    async def _too_large(self, size: int) -> InvalidArgument:
        """gRPC would refuse it before Compass could, and with the status of a rate limit."""
        method = self._connection.identity.GetCurrentIdentity
        limit = (await self._call(method, GetCurrentIdentityRequest())).max_message_bytes
        return InvalidArgument(
            f"The request has {size} bytes; the limit is {limit} for a message or another text, "
            f"and {_MOST_REQUEST_BYTES} in all. Split it."
        )

    async def _pages(
        self, method: "grpc.aio.UnaryUnaryMultiCallable[Request, Page]", request: Request
    ) -> AsyncIterator[Page]:
        paged: Any = request  # No type says: a message that has these two fields.
        paged.page_size = paged.page_size or _PAGE_SIZE
        while True:
            page = await self._call(method, request)
            yield page
            if not page.next_page_token:
                return
            paged.page_token = page.next_page_token
