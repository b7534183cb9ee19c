"""Agents make random calls, and a model says who may read and post in each guarded channel."""

import random
from contextlib import suppress
from dataclasses import dataclass, field

import grpc
import pytest

from tests.delivery.helpers import routed
from tests.support.world import Actor

pytestmark = pytest.mark.slow

STEPS = 120
_REFUSALS = {
    "NOT_FOUND",
    "FAILED_PRECONDITION",
    "INVALID_ARGUMENT",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "UNAUTHENTICATED",
}


@dataclass
class Guarded:
    """What a person last decided. No call of an agent changes it, but for the heirs of spawners."""

    id: str
    is_tree: bool
    is_private: bool
    topic_id: str
    readers: set = field(default_factory=set)
    posters: set = field(default_factory=set)


class Scene:
    def __init__(self, world, chance):
        self.world, self.chance, self.admin = world, chance, world.admin
        self.agents, self.below = [], {}
        for number in range(8):
            parent = chance.choice([None, *self.agents, *self.agents])
            self.agents.append(agent := world.agent(f"a{number}", parent))
            self.admin.SetSpawnAllowance(agent_handle=agent.ref, allowance=20)
            self.below[agent] = {agent}
            for subtree in self.below.values():
                if parent in subtree:
                    subtree.add(agent)
        # What each spawned agent may do at most: it is its spawner's hand.
        self.spawners = {}
        self.channels = [self._guarded(number) for number in range(4)]

    def _guarded(self, number):
        chance, anchor, is_tree = self.chance, self.chance.choice(self.agents[:3]), number % 2 == 0
        inside = self.below[anchor] if is_tree else set(chance.sample(self.agents, 5))
        refs = sorted(each.ref for each in inside)
        channel = self.admin.CreateChannel(
            name=f"c{number}",
            parent_agent_handle=anchor.ref,
            membership_mode=int(is_tree),
            member_handles=[] if is_tree else refs,
        ).channel
        self.admin.UpdateChannelMembers(channel_id=channel.id, subscribe_handles=refs)
        topic_id = self.admin.post(channel, f"secret{number}").topic_id
        guarded = Guarded(channel.id, is_tree, number < 2, topic_id, set(inside), set(inside))
        self.admin.SetChannelAccess(channel=channel.id, private=guarded.is_private)
        reader, denied = chance.choice(sorted(inside, key=str)), chance.choice(self.agents)
        for name, agent in ("read_handles", reader), ("deny_handles", denied):
            if name == "read_handles" and reader is denied:
                continue
            subtree = chance.random() < 0.5
            self.admin.SetChannelAccess(channel=channel.id, subtree=subtree, **{name: [agent.ref]})
            bound = self.below[agent] if subtree else {agent}
            guarded.posters -= bound
            guarded.readers -= bound if name == "deny_handles" else set()
        return guarded

    def try_something(self, number):
        chance = self.chance
        actor, one, other = (chance.choice(self.agents) for _ in range(3))
        one = actor if chance.random() < 0.5 else one
        channel = chance.choice(self.channels)
        here = {"channel_id": channel.id}

        def spawn():
            made = actor.SpawnAgent(handle=f"s{number}")
            self.agents.append(child := Actor(self.world, made.secret, made.account, self.admin))
            self.spawners[child] = self.spawners.get(actor, actor)

        def retire():
            actor.RetireAgent(agent_handle=other.ref)
            self.agents.remove(other)

        def convert_dm():
            dm = actor.OpenDM(peer_handle=other.ref).channel
            fields = {"add_member_handles": [one.ref], "convert_channel_name": "c0"}
            actor.UpdateChannelMembers(channel_id=dm.id, **fields)

        def move():
            actor.ReparentAgent(agent_handle=one.ref, new_parent_handle=other.ref)

        attempt = chance.choice(
            [
                *[move] * 5,
                spawn,
                retire,
                convert_dm,
                lambda: actor.ReparentAgent(agent_handle=one.ref),
                lambda: actor.UpdateChannelMembers(**here, add_member_handles=[one.ref]),
                lambda: actor.UpdateChannelMembers(**here, remove_member_handles=[one.ref]),
                lambda: actor.UpdateChannelMembers(**here, subscribe_handles=[one.ref]),
                lambda: actor.ReparentChannel(**here, new_parent_agent_handle=one.ref),
                lambda: actor.ConvertChannel(**here),
                lambda: actor.SetChannelPolicy(**here, post_policy=1, owner_handle=actor.ref),
                lambda: actor.SetChannelAccess(channel=channel.id, clear_handles=[one.ref]),
                lambda: actor.UpdateChannel(**here, archived=True),
                lambda: actor.UpdateTopic(topic_id=channel.topic_id, name="mine"),
            ]
        )
        try:
            attempt()
        except grpc.RpcError as error:
            assert error.code().name in _REFUSALS, error  # noqa: PT017

    def check(self):
        for number, channel in enumerate(self.channels):
            self.admin.post(channel.id, f"secret{number} @agents")
            topics = self.admin.ListTopics(channel_id=channel.id).topics
            assert [each.name for each in topics] == ["general"]
        routed(self.world)
        for agent in self.agents:
            fetched = {each.message.channel_id for each in agent.fetch().deliveries}
            listed = {each.id for each in agent.ListChannels().channels}
            for number, channel in enumerate(self.channels):
                reads = {
                    channel.id in fetched,
                    bool(agent.ListMessages(channel_id=channel.id, limit=1).messages),
                    bool(agent.SearchMessages(query=f"secret{number}", limit=1).messages),
                }
                if channel.is_private:
                    reads.add(channel.id in listed)
                posts = False
                with suppress(grpc.RpcError):
                    posts = bool(agent.post(channel.id, "hello"))
                about = agent, number
                if spawner := self.spawners.get(agent):
                    assert not any(reads) or spawner in channel.readers, about
                    assert not posts or spawner in channel.posters, about
                else:
                    assert reads == {agent in channel.readers}, about
                    assert posts == (agent in channel.posters), about
            agent.Ack(message_ids=[each.message.id for each in agent.fetch().deliveries])


@pytest.mark.parametrize("seed", range(6))
def test_no_calls_of_agents_change_who_reads_or_posts(world, seed):
    scene = Scene(world, random.Random(seed))
    scene.check()
    for number in range(1, STEPS + 1):
        scene.try_something(number)
        if number % 40 == 0:
            scene.check()
