"""A steer to a large group behaves as any other, and costs no row for each agent."""

from datetime import timedelta

import pytest

from bench.systems import seed
from compass.v1 import oversight_pb2
from compass_core.store.delivery import retention
from tests.delivery.helpers import move, owed, query, routed
from tests.support.servers import owner_url

ROWS = """
    SELECT (SELECT count(*) FROM steers), (SELECT sum(cardinality(steered)) FROM mentions),
           (SELECT count(*) FROM group_steers), (SELECT array_agg(xmin::text) FROM group_cursors)
"""


@pytest.fixture
def crowd(world):
    """`lead` over `dev`, `qa` and forty more. Only `dev` subscribes."""
    world.lead = world.agent("lead")
    world.dev, world.qa = world.agent("dev", world.lead), world.agent("qa", world.lead)
    seeded = seed.Workspace(world.id, world.admin.id, "", owner_url(world.fleet.settings))
    seed.add_tree(seeded, "a", 40)
    query(world, "UPDATE accounts SET parent_id = :id WHERE handle LIKE 'a-%'", id=world.lead.id)
    world.all = world.tree_channel("all", world.lead, subscribe=[world.dev])
    return world


def receipts(world, message):
    found = world.admin.GetReceipts(message_id=message.id).receipts
    return {each.agent_handle: oversight_pb2.ReceiptState.Name(each.state)[14:] for each in found}


def test_after_the_first_it_writes_nothing_for_any_agent(crowd):
    crowd.admin.post(crowd.all, "@agents 0")
    routed(crowd)
    before = query(crowd, ROWS)

    for number in range(1, 30):
        crowd.admin.post(crowd.all, f"@agents {number}")
    crowd.admin.post(crowd.all, "plain")

    steers = [f"!@agents {number}" for number in range(30)]
    assert (owed(crowd.dev), owed(crowd.qa)) == ([*steers, "plain"], steers)
    assert query(crowd, ROWS) == before
    assert before[0][:3] == (0, 0, 1)


def test_it_is_owed_to_those_who_were_there_and_never_to_its_author(crowd, listen):
    stream = listen(crowd.qa)
    first = crowd.dev.post(crowd.all, "@agents one")
    assert [(each.text, each.is_steer) for each in stream.take(crowd.qa, 1)] == [
        ("@agents one", True)
    ]
    move(crowd.qa, None)
    late = crowd.agent("late", crowd.lead)
    second = crowd.lead.post(crowd.all, "@reports two")
    crowd.lead.post(crowd.all, "@agents three")
    routed(crowd)
    move(crowd.qa, crowd.lead)
    crowd.admin.post(crowd.all, "@everyone four")
    late.Ack(message_ids=[second.id])

    assert owed(crowd.qa) == ["!@agents one", "!@everyone four"]
    assert owed(crowd.dev) == ["!@reports two", "!@agents three", "!@everyone four"]
    assert owed(crowd.lead) == ["!@agents one", "!@everyone four"]
    assert owed(late) == ["!@agents three", "!@everyone four"]
    assert receipts(crowd, first).keys() & {"lead", "dev", "qa", "late"} == {"lead", "qa"}
    states = receipts(crowd, second)
    assert (len(states), states["late"], states["a-7"]) == (42, "ACKED", "OFFLINE")


def test_removal_forfeits_it_and_retiring_leaves_no_row(crowd):
    crowd.admin.post(crowd.all, "@agents one")
    routed(crowd)
    crowd.admin.ConvertChannel(channel_id=crowd.all.id)
    for change in "remove_member_handles", "add_member_handles":
        crowd.admin.UpdateChannelMembers(channel_id=crowd.all.id, **{change: ["qa"]})
    crowd.admin.post(crowd.all, "@agents two")

    assert owed(crowd.qa) == ["!@agents two"]
    crowd.admin.RetireAgent(agent_handle="qa")
    assert query(crowd, "SELECT FROM group_cursors WHERE agent_id = :id", id=crowd.qa.id) == []


def test_acks_leave_one_range_however_steers_and_posts_alternate(crowd):
    query(crowd, "UPDATE channel_heads SET head = 1020 WHERE channel_id = :id", id=crowd.all.id)
    for _ in range(5):
        crowd.admin.post(crowd.all, "plain")
        crowd.admin.post(crowd.all, "@agents")
    routed(crowd)

    deliveries = crowd.qa.fetch().deliveries
    for each in deliveries:
        crowd.qa.Ack(message_ids=[each.message.id])

    assert (len(deliveries), owed(crowd.qa)) == (5, [])
    settled = "SELECT settled::text FROM group_cursors WHERE agent_id = :id"
    assert query(crowd, settled, id=crowd.qa.id) == [("{[0,1031)}",)]


def test_retention_keeps_it_while_it_is_owed_and_then_clears_it(crowd):
    crowd.admin.post(crowd.all, "@agents old")
    routed(crowd)
    crowd.dev.Ack(message_ids=[crowd.dev.fetch().deliveries[0].message.id])

    def expire(max_age):
        with crowd.fleet.database.transaction(crowd.id) as conn:
            return retention.expire(conn, crowd.all.id, retention.Policy(timedelta(0), max_age))

    assert expire(None).messages == 0
    assert len(expire(timedelta(0)).agent_ids) == 42
    assert (owed(crowd.qa), query(crowd, "SELECT FROM group_steers")) == ([], [])
