"""Random histories, in which the store must agree with a plain in-memory model at every step."""

from functools import partial
from itertools import product

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from compass.v1 import comms_pb2
from compass_core.errors import FailedPrecondition, NotFound
from compass_core.ids import NO_ID, new_id
from compass_core.mail import positions
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import choose
from compass_core.store.base import sweep_set
from compass_core.store.channels import channels
from compass_core.store.delivery import inboxes
from compass_core.store.oversight import parking
from compass_core.store.routing import routing, steering
from compass_core.store.turns.turns import Step
from tests.store.model import Channel, Model
from tests.store.workspace import BUDGET, Workspace

AGENTS = 5
# Indexes, so that shrinking does not depend on ids.
an_agent = st.integers(0, AGENTS - 1)
a_channel = st.integers(0, 2)
a_mention = an_agent | st.sampled_from(["agents", "reports"])
some_mail = st.sets(st.integers(0, 5))


class Fleet(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.real, self.model = Workspace(database), Model()
        self.agents, self.channels, self.messages = [], [], []
        self.encoded, self.turn_ids = {}, {}

    @initialize(parents=st.tuples(*(st.integers(-1, n - 1) for n in range(AGENTS))), other=an_agent)
    def grow_a_tree(self, parents, other):
        for number, parent in enumerate(parents):
            account = self.real.agent(f"a{number}", f"a{parent}" if parent >= 0 else "")
            parent_id = self.agents[parent] if parent >= 0 else None
            self.model.add_agent(account.id, parent_id, account.agent.home_channel_id)
            self.agents.append(account.id)
        for name, anchor in ("first", 0), ("second", other), ("explicit", None):
            self.channels.append(self.real.channel(name, "" if anchor is None else f"a{anchor}"))
            self.model.channels[self.channels[-1]] = Channel(
                None if anchor is None else self.agents[anchor]
            )
        for agent in range(1, AGENTS):
            self.membership(agent, True)
            for channel in range(3):
                self.subscription(channel, agent, True)

    @rule(agent=an_agent, parent=st.none() | an_agent)
    def move_agent(self, agent, parent):
        parent_id = None if parent is None else self.agents[parent]
        if self.model.is_under(parent_id, self.agents[agent]):
            with pytest.raises(FailedPrecondition):
                self.real.move(f"a{agent}", f"a{parent}")
        else:
            self.real.move(f"a{agent}", "" if parent is None else f"a{parent}")
            self.model.parents[self.agents[agent]] = parent_id

    @rule(channel=st.integers(0, 1), anchor=an_agent)
    def move_channel(self, channel, anchor):
        request = comms_pb2.ReparentChannelRequest(
            channel_id=self.channels[channel], new_parent_agent_handle=f"a{anchor}"
        )
        self.real.run(channels.reparent_channel, self.real.admin, request)
        self.model.channels[self.channels[channel]].anchor = self.agents[anchor]

    @rule(agent=an_agent, is_member=st.booleans())
    def membership(self, agent, is_member):
        channel_id = self.channels[2]
        if is_member:
            self.real.update(channel_id, add_member_handles=[f"a{agent}"])
            self.model.channels[channel_id].members.add(self.agents[agent])
        else:
            self.real.update(channel_id, remove_member_handles=[f"a{agent}"])
            self.model.remove(channel_id, self.agents[agent])

    @rule(channel=a_channel, agent=an_agent, on=st.booleans())
    def subscription(self, channel, agent, on):
        channel_id, agent_id = self.channels[channel], self.agents[agent]
        change = {"subscribe_handles" if on else "unsubscribe_handles": [f"a{agent}"]}
        if agent_id not in self.model.participants(channel_id):
            with pytest.raises(NotFound):
                self.real.update(channel_id, **change)
            return
        self.real.update(channel_id, **change)
        if on:
            self.model.channels[channel_id].subscribed.add(agent_id)
        else:
            self.model.unsubscribe(channel_id, agent_id)

    @rule(
        channel=a_channel,
        posts=st.lists(st.tuples(st.none() | an_agent, st.sets(a_mention, max_size=2)), max_size=3),
        then_route=st.sampled_from([True, True, False]),
    )
    def post(self, channel, posts, then_route):
        channel_id = self.channels[channel]
        names, ids = {n: f"a{n}" for n in range(AGENTS)}, dict(enumerate(self.agents))
        for author, mentioned in posts:
            author_id = None if author is None else self.agents[author]
            text = " ".join(["hello", *(f"@{names.get(each, each)}" for each in mentioned)])
            if author_id and author_id not in self.model.participants(channel_id):
                with pytest.raises(NotFound):
                    self.real.post(channel_id, text, author_id)
                continue
            self.messages.append(self.real.post(channel_id, text, author_id))
            self.model.channels[channel_id].unrouted.append(
                (self.messages[-1], author_id, {ids.get(each, each) for each in mentioned})
            )
        if then_route:
            self.route(channel_id)

    def route(self, channel_id):
        routed, pushed = self.real.route(channel_id), {}
        self.encoded.update((each.location, each) for each in (routed.messages if routed else ()))
        for audience in routed.audiences if routed else ():
            mail = [
                (self.encoded[channel_id, at].message_id, positions.contains(audience.steers, at))
                for at in sorted([*positions.each(audience.steers + audience.delivers)])
            ]
            pushed.update(dict.fromkeys(audience.agent_ids if mail else (), mail))
        assert pushed == self.model.route(channel_id)

    def picked(self, agent_id, picks):
        mail = self.model.mail[agent_id]
        return {mail[index].message for index in picks if index < len(mail)}

    @rule(agent=an_agent, picks=some_mail)
    def ack(self, agent, picks):
        agent_id = self.agents[agent]
        # With the latest message, which may be unrouted, someone else's or acked already.
        message_ids = self.picked(agent_id, picks).union(self.messages[-1:])
        self.real.operate(Step.ACK, agent_id, NO_ID, message_ids)
        self.model.ack(agent_id, message_ids)

    @rule(agent=an_agent, picks=some_mail, failed=st.booleans())
    def begin_or_end_turn(self, agent, picks, failed):
        agent_id = self.agents[agent]
        message_ids = self.picked(agent_id, picks)
        if agent_id not in self.turn_ids:
            self.turn_ids[agent_id] = new_id()
            self.real.operate(Step.BEGIN, agent_id, self.turn_ids[agent_id], message_ids)
            self.model.taken[agent_id] = message_ids
        else:
            step = Step.FAIL if failed else Step.END
            self.real.operate(step, agent_id, self.turn_ids.pop(agent_id), message_ids)
            self.model.ack(agent_id, message_ids)
            self.model.end_turn(agent_id, failed)
            # The model has no clock, and no halves.
            self.real.sql("UPDATE retries SET retry_at = NULL, most_together = 1 RETURNING 1")
            self.real.sql("UPDATE turns SET retry_at = NULL RETURNING 1")

    @rule(agent=an_agent, picks=some_mail)
    def fail_a_turn(self, agent, picks):
        if self.agents[agent] not in self.turn_ids:
            self.begin_or_end_turn(agent, picks, False)
        self.begin_or_end_turn(agent, set(), True)

    @rule(agent=an_agent, picks=some_mail, then_sweep=st.booleans())
    def reject(self, agent, picks, then_sweep):
        agent_id = self.agents[agent]
        message_ids = self.picked(agent_id, picks)
        self.real.run(parking.reject, agent_id, message_ids, "no")
        self.model.reject(agent_id, message_ids)
        if then_sweep:
            self.real.run(parking.settle_parked, 100)

    @rule(agent=an_agent, discard=st.booleans())
    def release_parked(self, agent, discard):
        agent_id = self.agents[agent]
        if parked := self.model.parked(agent_id):
            ids = {mail.message for mail in parked}
            release = partial(parking.release, discard=discard)
            self.real.run(release, self.real.admin, f"a{agent}", ids)
            for mail in parked:
                mail.attempts, mail.rejected = 0, False
            self.model.ack(agent_id, ids if discard else ())

    @invariant()
    def the_ascent_and_the_descent_agree_with_the_model(self):
        model, pairs = self.model, list(product(self.agents, self.model.channels))
        expected = {
            (agent, channel): agent in model.swept(channel)
            for agent, channel in pairs
            if agent in model.participants(channel)
        }
        with self.real.database.transaction(self.real.id) as conn:
            assert sweep_set.in_sweep_set(conn, pairs) == expected
            managers = "SELECT id, owner_id FROM channels WHERE purpose = 'coordination'"
            coordinating = dict(conn.exec_driver_sql(managers).all())
            assert set(model.parents.values()) - {None} <= set(coordinating.values())
            expected.update(
                ((agent, channel), True)
                for agent, (channel, manager) in product(self.agents, coordinating.items())
                if manager in (agent, model.parents[agent])
            )
            assert sorted(sweep_set.sweep_channels(conn, self.agents)) == sorted(
                (*pair, True) for pair, swept in expected.items() if swept
            )
            for channel in self.channels:
                members = [each.id for each in steering.channel_agent_members(conn, channel)]
                assert sorted(members) == sorted(model.participants(channel))
                assert sorted(routing.subscribed_agents(conn, channel)) == sorted(
                    model.swept(channel)
                )

    @invariant()
    def sql_and_the_mailbox_hold_back_the_same_while_agents_back_off(self):
        self.real.sql("UPDATE turns SET retry_at = now() + interval '1 hour' RETURNING 1")
        noticed = self.real.run(inboxes.agents_with_mail_due, self.agents)
        for inbox in self.real.run(inboxes.load_inboxes, self.agents)[1]:
            mailbox = Mailbox(BUDGET)
            mailbox.load(inbox)
            assert (inbox.agent_id in noticed) == (mailbox.request_batch() is not None)
        self.real.sql("UPDATE turns SET retry_at = NULL RETURNING 1")

    @invariant()
    def each_agent_is_offered_exactly_what_it_is_owed(self):
        noticed = self.real.run(inboxes.agents_with_mail_due, self.agents)
        assert set(noticed) == {agent for agent in self.agents if self.model.due(agent)[0]}
        for inbox in self.real.run(inboxes.load_inboxes, self.agents)[1]:
            inbox.failures = 0
            mailbox = Mailbox(BUDGET)
            mailbox.load(inbox)
            offered = []
            if request := mailbox.request_batch():
                offer = choose(request, self.encoded.get)
                offered += [(each, True) for each in offer.steers.messages]
                offered += [(each, False) for each in offer.delivers.messages]
            got = [
                (each.location.channel_id, each.message_id, is_steer) for each, is_steer in offered
            ]
            due, just_one = self.model.due(inbox.agent_id)
            expected = [(mail.channel, mail.message, mail.is_steer) for mail in due]
            if just_one:
                assert len(got) == 1
                assert got[0] == next(each for each in expected if each[0] == got[0][0])
            else:
                # A stable sort, so the order within each channel and kind is compared too.
                assert sorted(got, key=_lane) == sorted(expected, key=_lane)


def _lane(mail):
    channel_id, _, is_steer = mail
    return channel_id, is_steer


def test_the_store_agrees_with_the_model(store, monkeypatch):
    # So that some groups are steered as one, and some agent by agent.
    monkeypatch.setattr("compass_core.mail.audiences._MOST_NAMED_IN_GROUP", 1)
    run_state_machine_as_test(
        seed(20261)(lambda: Fleet(store)),
        settings=settings(
            max_examples=25,
            stateful_step_count=40,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
