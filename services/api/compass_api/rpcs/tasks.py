"""TaskService."""

from compass.v1 import task_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.store.tasks import task_assignees, task_comments, task_reads, tasks


class TaskServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._settings = node.settings

    async def CreateTask(
        self, request: pb.CreateTaskRequest, caller: Caller
    ) -> pb.CreateTaskResponse:
        task = await self._run(
            caller.workspace_id, tasks.create_task, caller, request, self._settings
        )
        return pb.CreateTaskResponse(task=task)

    async def UpdateTask(
        self, request: pb.UpdateTaskRequest, caller: Caller
    ) -> pb.UpdateTaskResponse:
        task = await self._run(
            caller.workspace_id, tasks.update_task, caller, request, self._settings
        )
        return pb.UpdateTaskResponse(task=task)

    async def GetTask(self, request: pb.GetTaskRequest, caller: Caller) -> pb.GetTaskResponse:
        task = await self._run(caller.workspace_id, task_reads.get_task, request.task_id)
        return pb.GetTaskResponse(task=task)

    async def ListTasks(self, request: pb.ListTasksRequest, caller: Caller) -> pb.ListTasksResponse:
        page = await self._run(
            caller.workspace_id, task_reads.list_tasks, caller, request, self._settings
        )
        return pb.ListTasksResponse(tasks=page.items, next_page_token=page.next_token)

    async def ListTaskAssignees(
        self, request: pb.ListTaskAssigneesRequest, caller: Caller
    ) -> pb.ListTaskAssigneesResponse:
        page = await self._run(caller.workspace_id, task_assignees.list_assignees, request)
        return pb.ListTaskAssigneesResponse(assignees=page.items, next_page_token=page.next_token)

    async def AddTaskComment(
        self, request: pb.AddTaskCommentRequest, caller: Caller
    ) -> pb.AddTaskCommentResponse:
        comment = await self._run(
            caller.workspace_id, task_comments.add_comment, caller, request, self._settings
        )
        return pb.AddTaskCommentResponse(comment=comment)

    async def UpdateTaskComment(
        self, request: pb.UpdateTaskCommentRequest, caller: Caller
    ) -> pb.UpdateTaskCommentResponse:
        comment = await self._run(
            caller.workspace_id, task_comments.update_comment, caller, request, self._settings
        )
        return pb.UpdateTaskCommentResponse(comment=comment)

    async def ListTaskComments(
        self, request: pb.ListTaskCommentsRequest, caller: Caller
    ) -> pb.ListTaskCommentsResponse:
        page = await self._run(caller.workspace_id, task_comments.list_comments, request)
        return pb.ListTaskCommentsResponse(comments=page.items, next_page_token=page.next_token)
