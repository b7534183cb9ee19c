"""Random histories of one node's readers, access lease and replays, on a clock of the test's own.

The node is the real one. The stores, the workers and the client are a few lines each.
"""

import asyncio
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import Mock, patch

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from msgspec.structs import replace

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.fanout.access_lease import AccessLease
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.replays import Replays
from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_api.delivery.stream.writer import StreamWriter
from compass_core.db.errors import Outage, TooHeavy
from compass_core.ids import new_id
from compass_core.mail import announcements, positions
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import Budget
from compass_core.mail.records import (
    Audience,
    ChannelMail,
    EncodedMessage,
    Inbox,
    LogPosition,
    Owed,
)
from compass_core.store.turns.turns import Committed, Operation, Step
from compass_core.timings import Timings

STEP_SECONDS = 0.25
# Longer than the pause between two of the sweeper's hints.
LOAD_SECONDS = 0.75
an_agent = st.integers(0, 1)


class Loop(asyncio.SelectorEventLoop):
    now = 0.0

    def time(self):
        return self.now

    def settle(self):
        async def idle():
            for _ in range(8):
                await asyncio.sleep(0)

        self.run_until_complete(idle())


@dataclass(eq=False)
class Agent:
    id: str
    # By position: whether it is a steer.
    owed: dict = field(default_factory=dict)
    unacked: set = field(default_factory=set)
    delivered: set = field(default_factory=set)
    turn_id: str | None = None
    in_turn: bool = False
    # The time and the channel's head when it was moved out.
    left: tuple | None = None

    def inbox(self, head):
        def kind(is_steer):
            return Owed(positions.of(at for at, steer in self.owed.items() if steer == is_steer))

        mail = [] if self.left else [ChannelMail("channel", head, kind(True), kind(False))]
        return Inbox(self.id, 1, self.turn_id, self.in_turn, 0, mail, [])


class Node(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop = Loop()
        clock = SimpleNamespace(monotonic=self.loop.time)
        self.patches = [
            patch("compass_api.delivery.fanout.access_lease.time", clock),
            patch("compass_api.delivery.stream.writer.time", clock),
            patch("compass_api.delivery.fanout.reader._MOST_EARLY_PUSHES", 2),
        ]
        for each in self.patches:
            each.start()
        self.agents = [Agent("a"), Agent("b")]
        self.messages, self.version = {}, 0
        self.asked, self.answers, self.late_announcements, self.faults = [], [], [], []
        self.database_is_up, self.too_heavy = True, None
        self.act(self.start)

    def start(self):
        self.replays = Replays(self.queue_task, self.load)
        database = SimpleNamespace(at=lambda _: SimpleNamespace(run=self.load_encoded))
        cache = MessageCache(database)
        self.fanout = WorkspaceFanout(
            "workspace",
            "node",
            cache,
            Mock(),
            AccessLease(Timings().access_trust, Mock()),
            hint_age=0,
            report=Mock(),
            serve_replays=self.replays.consider,
        )
        self.writer = StreamWriter(cache, self.write)
        for slot, agent in enumerate(self.agents):
            caller = SimpleNamespace(id=agent.id, workspace_id="workspace", access_version=0)
            mailbox, fanout = Mailbox(Budget(2, 10_000)), self.fanout
            reader = Reader(
                slot, caller, 1, mailbox, self.writer, fanout.access, fanout.queue_replay, Mock()
            )
            self.writer.readers[slot] = reader
            self.fanout.add(reader)
        self.fanout.on_live(True)
        self.fanout.access.looked(0, 0, 0)
        self.tasks = [asyncio.create_task(each.run()) for each in (self.replays, self.writer)]

    def act(self, action, *arguments):
        async def on_loop():
            action(*arguments)

        self.loop.run_until_complete(on_loop())
        self.loop.settle()
        assert not self.faults
        assert not [task.exception() for task in self.tasks if task.done()]

    # What the node calls.

    def inboxes(self, agent_ids):
        asked = [agent for agent in self.agents if agent.id in agent_ids]
        return self.version, [agent.inbox(len(self.messages)) for agent in asked]

    async def queue_task(self, _workspace, agent_ids, _pins, request_id):
        self.asked.append((request_id, agent_ids))

    async def load(self, _workspace, agent_ids, _pins):
        if not self.database_is_up:
            raise Outage
        if self.too_heavy in agent_ids:
            raise TooHeavy
        loaded = self.inboxes(agent_ids)
        await asyncio.sleep(LOAD_SECONDS)
        return loaded

    async def load_encoded(self, _workspace, _load, locations):
        return {
            location: replace(self.messages[location.position], access_version=self.version)
            for location in locations
        }

    async def write(self, data):
        frame = pb.ListenResponse.FromString(data)
        self.writer.received(frame.frame)
        for batch in frame.batches:
            for slot in batch.slots:
                for index in *batch.steers, *batch.delivers:
                    position = int(frame.envelopes[index].channel_name)
                    self.judge(self.agents[slot], position, index in batch.steers)

    def judge(self, agent, position, is_steer):
        broken = {
            "not owed, or of the wrong kind": agent.owed.get(position) != is_steer,
            "a deliver in a turn": agent.in_turn and not is_steer,
            "out twice": position in agent.unacked,
            "out of order": not is_steer
            and position not in agent.delivered
            and any(
                at < position and not steer and at not in agent.delivered
                for at, steer in agent.owed.items()
            ),
            "after access ended": agent.left
            and (self.loop.now > agent.left[0] + 2 or position > agent.left[1]),
        }
        self.faults += [(agent.id, position, what) for what, is_so in broken.items() if is_so]
        agent.unacked.add(position)
        agent.delivered.add(position)

    # What happens to it.

    @rule(
        steered=st.sets(an_agent),
        announcement=st.sampled_from(["prompt", "late", "lost"]),
        times=st.integers(1, 4),
    )
    def post(self, steered, announcement, times):
        for _ in range(times):
            position, message_id = len(self.messages) + 1, new_id()
            wire = pb.ListenResponse(envelopes=[{"channel_name": str(position)}])
            location = LogPosition("channel", position)
            self.messages[position] = EncodedMessage(
                location, message_id, position, wire.SerializeToString()
            )
            audiences, one = [], positions.of([position])
            for number, agent in enumerate(self.agents):
                agent.owed[position] = number in steered and not agent.left
                kinds = (one, ()) if agent.owed[position] else ((), one)
                audiences += [Audience([agent.id], True, *kinds)] * (not agent.left)
            routed = announcements.Routed(
                "channel", position, position, self.version, audiences, []
            )
            self.late_announcements += [routed] * (announcement != "lost")
            if announcement == "prompt":
                self.announce()

    @rule()
    def announce(self):
        while self.late_announcements and self.fanout.live:
            self.act(self.fanout.on_announcement, self.late_announcements.pop(0))

    @rule(number=an_agent, steps=st.integers(6, 12))
    def an_announcement_outlasts_a_move(self, number, steps):
        self.post({number}, "late", 1)
        self.move_out_or_back(number)
        self.wait(steps)
        self.announce()

    def commit(self, number, step, acking):
        agent = self.agents[number]
        acked = set(agent.unacked) if acking else set()
        agent.unacked -= acked
        for position in acked:
            del agent.owed[position]
        if step is Step.BEGIN:
            agent.turn_id, agent.in_turn = new_id(), True
        elif step is Step.END:
            agent.in_turn, agent.unacked = False, set()
        ids = frozenset(self.messages[position].message_id for position in acked)
        operation = Operation(step, {agent.id: agent.turn_id}, ids)
        self.act(self.writer.readers[number].commit, operation, Committed(self.version, set()))

    @rule(number=an_agent)
    def ack(self, number):
        self.commit(number, Step.ACK, True)

    @rule(number=an_agent, acking=st.booleans())
    def begin_or_end_turn(self, number, acking):
        in_turn = self.agents[number].in_turn
        self.commit(number, Step.END if in_turn else Step.BEGIN, acking and in_turn)

    @rule(number=an_agent)
    def move_out_or_back(self, number):
        agent = self.agents[number]
        agent.left = None if agent.left else (self.loop.now, len(self.messages))
        # What is withheld stops counting as out, and so may come again.
        agent.unacked.clear()
        self.version += 1

    @rule()
    def a_worker_reads(self):
        if self.asked:
            request_id, agent_ids = self.asked.pop(0)
            version, inboxes = self.inboxes(agent_ids)
            self.answers.append(announcements.Replayed(request_id, version, inboxes))

    @rule(reads_first=st.booleans(), most=st.integers(0, 2))
    def a_worker_answers(self, reads_first, most):
        if reads_first:
            self.a_worker_reads()
        if self.answers:
            late = self.answers.pop(0)
            answer = announcements.Replayed(
                late.request_id, late.access_version, late.inboxes[:most]
            )
            self.act(self.replays.on_announcement, answer)

    @rule(is_hint=st.booleans())
    def say_that_both_changed(self, is_hint):
        self.act(self.fanout.on_announcement, announcements.Changed(["a", "b"], is_hint=is_hint))

    @rule()
    def lose_or_regain_redis(self):
        self.act(self.fanout.on_live, not self.fanout.live)

    @rule()
    def lose_or_regain_postgresql(self):
        self.database_is_up = not self.database_is_up

    @rule(steps=st.integers(1, 10))
    def wait(self, steps):
        for _ in range(steps):
            self.loop.now += STEP_SECONDS
            if self.database_is_up:
                since = self.fanout.access.keys_checked_at
                self.act(self.fanout.access.looked, self.loop.now, since, self.version)
            for reader in self.writer.readers.values():
                self.act(reader.tick, self.loop.now, 10**6)

    def teardown(self):
        try:
            if not self.faults:
                self.heal()
        finally:
            for task in self.tasks:
                task.cancel()
            self.loop.settle()
            self.loop.close()
            for each in self.patches:
                each.stop()

    def heal(self):
        """With no worker, hints that outpace a replay, and first an agent that cannot be loaded."""
        self.database_is_up = True
        for number, agent in enumerate(self.agents):
            if agent.left:
                self.move_out_or_back(number)
            if agent.in_turn:
                self.begin_or_end_turn(number, False)
        for self.too_heavy, number in ("a", 1), (None, 0):
            agent = self.agents[number]
            for _ in range(20 + 4 * len(agent.owed)):
                if not agent.owed:
                    break
                self.say_that_both_changed(is_hint=True)
                self.wait(2)
                # As an idle agent's client would, once it is offered them again.
                agent.unacked |= agent.delivered & agent.owed.keys()
                self.ack(number)
            assert agent.owed == {}


def test_only_what_is_owed_is_handed_over_and_all_of_it_in_the_end():
    run_state_machine_as_test(
        seed(20262)(Node),
        settings=settings(
            max_examples=150,
            stateful_step_count=40,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
