"""One of everything that a request can name, all private to one person and made on first use."""

import secrets
from functools import cached_property

from compass.rpcs import RULES
from compass.v1.options_pb2 import PERMISSION_AGENT
from tests.delivery.helpers import query, routed

_FOR_AGENTS = {"Listen", "SetActivityNote"}


class Scene:
    def __init__(self, world, person=None):
        self.world = world
        self.person = person or world.admin

    def key_for(self, rpc):
        """The key that the RPC is meant for."""
        if rpc in ("RedeemInvite", "RedeemSignInCode"):
            return None
        if rpc == "SpawnAgent":
            self.person.SetSpawnAllowance(agent_handle=self.agent, allowance=1_000)
            return self.actor.key
        if rpc == "LeaveWorkspace":
            return self.world.user().key
        is_for_agents = rpc in _FOR_AGENTS or RULES[rpc].permission == PERMISSION_AGENT
        return (self.actor if is_for_agents else self.person).key

    def look_up(self, name):
        return getattr(self, name.removeprefix("my_"))

    @property
    def new_name(self):
        return f"new-{secrets.token_hex(6)}"

    @cached_property
    def actor(self):
        return self.world.agent("insider", owner=self.person)

    @cached_property
    def agent(self):
        return self.actor.ref

    @property
    def agent_id(self):
        return self.actor.id

    @cached_property
    def spare_agent(self):
        """A new one each time, since retiring uses it up."""
        made = self.person.CreateAgent(handle=self.new_name).account
        return f"{self.person.handle}/{made.handle}"

    @cached_property
    def helper(self):
        return f"{self.person.handle}/{self.person.CreateAgent(handle='helper').account.handle}"

    @cached_property
    def group(self):
        return self.person.CreateChannelGroup(name=self.new_name).group.id

    @cached_property
    def shared_group(self):
        return self.person.CreateChannelGroup(name=self.new_name, visibility=1).group.id

    @cached_property
    def _channel(self):
        return self.person.CreateChannel(name=self.new_name, member_handles=[self.agent]).channel

    @property
    def channel(self):
        return self._channel.id

    @property
    def channel_name(self):
        return self._channel.name

    @property
    def spare_channel(self):
        """A new one each time, since an access list would close it to other requests."""
        return self.person.CreateChannel(name=self.new_name).channel.id

    @property
    def notifier(self):
        return self.person.AddNotifier(url="https://localhost/notify").notifier.id

    @cached_property
    def tree(self):
        return self.world.tree_channel("tree", self.actor).id

    @cached_property
    def _message(self):
        text = "hello @insider"
        return self.person.post(self.channel, text, topic_name="plans", create_topic=True)

    @property
    def message(self):
        return self._message.id

    @property
    def topic(self):
        return self._message.topic_id

    @property
    def upload(self):
        """A new one each time, since posting uses it up."""
        return self.person.WriteFile().file_id

    @cached_property
    def file(self):
        file = {"id": self.upload, "name": "log"}
        self.person.PostMessage(channel_id=self.channel, blocks=[{"file": file}])
        return file["id"]

    @property
    def scheduled(self):
        """A new one each time, since cancelling uses it up."""
        post = {"channel_id": self.channel, "blocks": [{"text": "later"}]}
        return self.person.SchedulePost(post=post, delay_ms=3_600_000).scheduled.message.id

    @cached_property
    def dm(self):
        return self.person.OpenDM(peer_handle=self.agent).channel.id

    @cached_property
    def queue(self):
        return self.person.CreateChannel(name="jobs", queue=True).channel.id

    @cached_property
    def request(self):
        blocks = [{"text": "well?"}]
        return self.person.PostRequest(channel_id=self.dm, blocks=blocks, timeout_ms=1).message.id

    @cached_property
    def pinned(self):
        message_id = self.person.post(self.channel, "rules").id
        self.person.UpdatePinnedBoard(channel_id=self.channel, pin={"message_id": message_id})
        return message_id

    @property
    def ask(self):
        """A new one each time, since an answer uses it up."""
        question = {"question_id": "q", "question": "Go?", "options": [{"id": "y", "label": "Yes"}]}
        blocks = [{"ask": {"questions": [question]}}]
        posted = self.actor.PostMessage(channel_id=self.channel, blocks=blocks)
        return posted.message.blocks[0].ask.ask_id

    @property
    def parked(self):
        """A new one each time, since retrying or discarding uses it up."""
        message_id = self.person.post(self.actor.home_channel_id, "poison").id
        routed(self.world)
        self.actor.Reject(message_ids=[message_id])
        return message_id

    @property
    def paused_post(self):
        """Likewise."""
        message_id = self.actor.post(self.channel, "round again", streaming=True).id
        query(self.world, "UPDATE messages SET hops = 9999 WHERE id = :id", id=message_id)
        self.actor.UpdateMessage(message_id=message_id, final=True)
        routed(self.world)
        return message_id

    @cached_property
    def task(self):
        return self.person.CreateTask(title="Ship").task.id

    @property
    def task_to_claim(self):
        return self.person.CreateTask(title="Take me").task.id

    @property
    def task_agent(self):
        return self.actor.id

    @property
    def task_agent_name(self):
        return self.agent

    @property
    def task_person(self):
        return self.person.id

    @cached_property
    def comment(self):
        return self.person.AddTaskComment(task_id=self.task, body="Soon.").comment.id

    @cached_property
    def turn(self):
        return self.actor.BeginTurn().turn_id

    @cached_property
    def key(self):
        return self.person.CreateKey().key_id

    @property
    def invite(self):
        return self.world.admin.CreateUser(handle=self.new_name).invite_code

    @property
    def sign_in_code(self):
        return self.person.CreateSignInCode().code

    @property
    def invite_id(self):
        self.world.admin.CreateInvite()
        return self.world.admin.ListInvites().invites[-1].id

    @property
    def organization(self):
        return self.world.slug

    @property
    def colleague(self):
        """A new one each time, since a removal uses it up."""
        return self.world.admin.CreateUser(handle=self.new_name).account.handle

    @cached_property
    def service_key(self):
        return self.world.admin.CreateServiceKey(name="ci").key_id
