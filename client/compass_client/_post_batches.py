"""Sends the posts that are made at the same moment in one call, whatever their keys."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import grpc

from compass.v1 import comms_pb2
from compass_client._errors import CompassError, failure_of_status
from compass_client._settings import Credentials

if TYPE_CHECKING:
    from compass.v1.comms_pb2_grpc import CommsServiceAsyncStub

_MOST_POSTS = 64
# Beside a larger one, the cost of a call is nothing.
_MOST_BYTES = 16 * 1024


class _Waiting(NamedTuple):
    credentials: Credentials
    request: comms_pb2.PostMessageRequest
    # None tells it to go alone.
    answer: asyncio.Future[comms_pb2.PostMessageResponse | None]


class PostBatches:
    def __init__(self, stub: Callable[[], "CommsServiceAsyncStub"], timeout: float) -> None:
        self._stub = stub
        self._timeout = timeout
        self._waiting: list[_Waiting] = []
        self._calls: set[asyncio.Task[None]] = set()

    async def post(
        self, credentials: Credentials, request: comms_pb2.PostMessageRequest
    ) -> comms_pb2.PostMessageResponse:
        """One attempt, which ends as PostMessage would. It waits for no company."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._send_all)
        self._waiting.append(waiting := _Waiting(credentials, request, loop.create_future()))
        return await waiting.answer or await self._stub().PostMessage(
            request, metadata=credentials.metadata(), timeout=self._timeout
        )

    def _send_all(self) -> None:
        waiting = [each for each in self._waiting if not each.answer.done()]
        self._waiting = []
        # All or none, so that they leave in the order in which they were made.
        if len(waiting) == 1 or any(each.request.ByteSize() > _MOST_BYTES for each in waiting):
            _send_alone(waiting)
            return
        for start in range(0, len(waiting), _MOST_POSTS):
            self._calls.add(
                call := asyncio.create_task(self._send(waiting[start : start + _MOST_POSTS]))
            )
            call.add_done_callback(self._calls.discard)

    async def _send(self, batch: list[_Waiting]) -> None:
        request = comms_pb2.PostMessagesRequest()
        for credentials, post, _ in batch:
            request.posts.add(key=credentials.key, workspace=credentials.workspace, post=post)
        try:
            async for frame in self._stub().PostMessages(request, timeout=self._timeout):
                for result in frame.results:
                    if (answer := batch[result.index].answer).done():
                        continue
                    if result.status:
                        answer.set_exception(failure_of_status(result.status))
                    else:
                        answer.set_result(comms_pb2.PostMessageResponse(message=result.message))
        except (grpc.aio.AioRpcError, grpc.aio.UsageError, CompassError) as failure:
            if (
                isinstance(failure, grpc.aio.AioRpcError)
                and failure.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            ):
                for each in batch:
                    if not each.answer.done():
                        each.answer.set_exception(failure)
        finally:
            # Each then meets whatever went wrong by itself. Its request id makes that safe.
            _send_alone(batch)


def _send_alone(posts: list[_Waiting]) -> None:
    for each in posts:
        if not each.answer.done():
            each.answer.set_result(None)
