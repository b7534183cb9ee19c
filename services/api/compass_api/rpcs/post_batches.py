"""PostMessages, which is many calls of PostMessage for the cost of one."""

import asyncio

from compass.v1 import comms_pb2 as pb
from compass_api.edge.keys import call_metadata, make_credential
from compass_api.rpc import Context, Failure, Rpc
from compass_core.caller import Caller
from compass_core.errors import InvalidArgument
from compass_core.settings import MIB

_MOST_POSTS = 100


class PostBatchServicer:
    def __init__(self, post_message: Rpc) -> None:
        self._post_message = post_message

    async def PostMessages(
        self, request: pb.PostMessagesRequest, _caller: Caller | None, context: Context
    ) -> None:
        if (left := len(request.posts)) > _MOST_POSTS:
            raise InvalidArgument(
                f"The request has {left} posts; the limit is {_MOST_POSTS}. Nothing was posted. "
                "Split it."
            )
        call_key, call_workspace = call_metadata(context)
        # Each as the bytes of a response of its own. Joining such bytes merges them.
        results: asyncio.Queue[bytes] = asyncio.Queue()

        async def post(index: int, each: pb.KeyedPost) -> None:
            credential = make_credential(
                each.key or call_key or "", each.workspace or call_workspace
            )
            frame = pb.PostMessagesResponse()
            result = frame.results.add(index=index)
            try:
                response = await self._post_message.call(credential, lambda: each.post)
                result.message.CopyFrom(response.message)
            except Failure as failure:
                result.status = failure.status.SerializeToString()
            results.put_nowait(frame.SerializeToString())

        posting = [asyncio.create_task(post(*each)) for each in enumerate(request.posts)]
        try:
            while left:
                frame = bytearray(await results.get())
                left -= 1
                while not results.empty() and len(frame) < MIB:
                    frame += results.get_nowait()
                    left -= 1
                await context.write(bytes(frame))
        finally:
            for task in posting:
                task.cancel()
