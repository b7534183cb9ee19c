"""Comments on tasks, whose mentions are read before the transaction begins."""

from compass.v1 import task_pb2 as pb
from compass_api.node import Node
from compass_api.posting.parsing import parse_mentions
from compass_core.caller import Caller
from compass_core.store.tasks import task_comments


class TaskServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings

    async def AddTaskComment(
        self, request: pb.AddTaskCommentRequest, caller: Caller
    ) -> pb.AddTaskCommentResponse:
        task_comments.check_comment(request, self._limits)
        mentions = await parse_mentions([request.body] if request.notify else [])
        comment = await self._run(
            caller.workspace_id, task_comments.add_comment, caller, request, mentions, self._limits
        )
        return pb.AddTaskCommentResponse(comment=comment)
