"""One Listen call, from its first frame to its end."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

import grpc

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.delivery.stream.attaching import Attacher
from compass_api.delivery.stream.operations import Operations
from compass_api.delivery.stream.writer import StreamWriter
from compass_api.edge.keys import call_metadata
from compass_api.node import Node
from compass_api.rpc import Context, parse
from compass_core.errors import Unauthenticated

_FIRST_FRAME_SECONDS = 5
# After this many, the rest of a frame waits for the node's other work.
_OPERATIONS_AT_ONCE = 500


class ListenCall:
    def __init__(
        self, node: Node, runtime: DeliveryRuntime, context: Context, has_key: bool
    ) -> None:
        key, workspace = call_metadata(context)
        self._context = context
        self._streams = node.streams
        self._runtime = runtime
        self._has_key = has_key
        self._writer = StreamWriter(runtime.cache, context.write)
        self._attacher = Attacher(node, runtime, self._writer, key or "", workspace)
        self._operations = Operations(node.settings, runtime, self._writer, self.end)
        self._ended: asyncio.Future[BaseException | None] = (
            asyncio.get_running_loop().create_future()
        )

    def end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def run(self) -> None:
        reading = asyncio.create_task(self._read())
        writing = asyncio.create_task(self._writer.run())
        reading.add_done_callback(self._end_on_failure)
        writing.add_done_callback(self._end_on_failure)
        writing.add_done_callback(lambda _: self.end(None))
        self._schedule_heartbeat()
        try:
            if error := await self._ended:
                raise error
        finally:
            self._heartbeat.cancel()
            reading.cancel()
            writing.cancel()
            by_workspace = defaultdict(list)
            for reader in self._writer.readers.values():
                by_workspace[reader.workspace_id].append(reader)
            for workspace_id, readers in by_workspace.items():
                self._runtime.fanout(workspace_id).remove(readers)
        if not self._is_known:
            raise Unauthenticated("Listen needs a valid key, on the call or in its first frame.")

    @property
    def _is_known(self) -> bool:
        return self._has_key or self._attacher.saw_valid_key

    def _schedule_heartbeat(self) -> None:
        seconds = self._streams.next_heartbeat_seconds()
        self._heartbeat = asyncio.get_running_loop().call_later(seconds, self._beat)

    def _beat(self) -> None:
        self._writer.heartbeat()
        self._schedule_heartbeat()

    def _end_on_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            # gRPC raises these when the client has gone, which leaves nobody to tell.
            is_gone = isinstance(error, grpc.aio.BaseError | asyncio.InvalidStateError)
            self.end(None if is_gone else error)

    async def _read(self) -> None:
        try:
            async with asyncio.timeout(None if self._has_key else _FIRST_FRAME_SECONDS):
                data = await self._context.read()
        except TimeoutError:
            data = grpc.aio.EOF
        while isinstance(data, bytes):
            await self._apply(parse(pb.ListenRequest, data))
            if not self._is_known:
                break
            await self._writer.has_room()
            data = await self._context.read()
        await self._operations.committed()
        self._writer.close()

    async def _apply(self, frame: pb.ListenRequest) -> None:
        self._writer.received(frame.received)
        if frame.attaches:
            await self._attacher.attach(frame.attaches)
        for count, operation in enumerate(frame.operations, 1):
            self._operations.submit(operation)
            await self._operations.has_room()
            if count % _OPERATIONS_AT_ONCE == 0:
                await asyncio.sleep(0)
                await self._writer.has_room()
        if frame.detach_slots:
            await self._detach(frame.detach_slots)

    async def _detach(self, slots: Sequence[int]) -> None:
        await self._operations.committed()
        for slot in dict.fromkeys(slots):
            if reader := self._writer.readers.get(slot):
                fanout = self._runtime.fanout(reader.workspace_id)
                fanout.release(reader, pb.DETACH_REASON_REQUESTED, "The client asked.")
