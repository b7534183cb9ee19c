"""Posts, edits and answers.

Writes are seen through, or a client that hangs up could come between a commit and its routing.
"""

from compass.v1 import comms_pb2 as pb
from compass.v1 import schedule_pb2
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.node import Node
from compass_api.posting.foretelling import Foreteller
from compass_api.posting.parsing import parse_mentions
from compass_api.posting.plain_posts import PlainPosts
from compass_api.seeing_through import see_through
from compass_core.caller import Caller
from compass_core.errors import PermissionDenied
from compass_core.observe import logs
from compass_core.rules.mentions import may_mention
from compass_core.store.messages import (
    asks,
    edits,
    posts,
    scheduling,
)
from compass_core.store.turns import finishing


class MessageServicer:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._runtime = runtime
        self._run = node.database.run
        self._limits = node.settings
        self._plain_posts = PlainPosts(node.database, node.route_requests, self._tell_nodes)
        self._foreteller = Foreteller(node.database, node.route_requests)

    async def PostMessage(
        self, request: pb.PostMessageRequest, caller: Caller
    ) -> pb.PostMessageResponse:
        if request.finish and not caller.is_agent:
            raise PermissionDenied("Only agents get mail to finish. Post a plain reply instead.")
        draft = posts.draft(request, self._limits)
        if posts.is_plain(draft) and not any(may_mention(each.text) for each in draft.body.blocks):
            return pb.PostMessageResponse(message=(await self._post(caller, draft)).message)
        posting = self._foreteller.during(caller, draft, self._post(caller, draft))
        return pb.PostMessageResponse(message=await see_through(posting))

    async def _post(self, caller: Caller, draft: posts.Draft) -> posts.Stored:
        stored = await self._plain_posts.post(caller, draft) if posts.is_plain(draft) else None
        if stored is None:
            stored = posts.Stored(await see_through(self._post_alone(caller, draft)))
        if logs.is_tracing():
            logs.trace(
                "posted",
                [stored.message.id],
                workspace_id=caller.workspace_id,
                channel_id=draft.channel_id,
                author_id=caller.id,
            )
        return stored

    async def _post_alone(self, caller: Caller, draft: posts.Draft) -> pb.Message:
        if not draft.finishes:
            return await self._run(caller.workspace_id, posts.post, caller, draft)
        message, agent_ids = await self._run(caller.workspace_id, finishing.finish, caller, draft)
        self._tell_nodes(caller.workspace_id, agent_ids)
        return message

    def _tell_nodes(self, workspace_id: str, agent_ids: list[str]) -> None:
        if agent_ids:
            self._runtime.announce(workspace_id, agent_ids, here=True)

    async def SchedulePost(
        self, request: schedule_pb2.SchedulePostRequest, caller: Caller
    ) -> schedule_pb2.SchedulePostResponse:
        scheduled = await self._run(
            caller.workspace_id, scheduling.schedule_post, caller, request, self._limits
        )
        if not scheduled.message.reminder:
            await self._foreteller.ahead_of(caller, scheduled.message)
        return schedule_pb2.SchedulePostResponse(scheduled=scheduled)

    async def UpdateMessage(
        self, request: pb.UpdateMessageRequest, caller: Caller
    ) -> pb.UpdateMessageResponse:
        body = edits.new_body(request, self._limits)
        # An agent edits only drafts, which are read for mentions once they are finished.
        mentions = (
            await parse_mentions(each.text for each in body.blocks)
            if body and not caller.is_agent
            else set()
        )
        edit = caller, request, body, mentions, self._limits
        message = await see_through(self._run(caller.workspace_id, edits.update_message, *edit))
        return pb.UpdateMessageResponse(message=await self._foreteller.after(caller, message))

    async def RespondToAsk(
        self, request: pb.RespondToAskRequest, caller: Caller
    ) -> pb.RespondToAskResponse:
        await see_through(
            self._run(caller.workspace_id, asks.respond, caller, request, self._limits)
        )
        return pb.RespondToAskResponse()
