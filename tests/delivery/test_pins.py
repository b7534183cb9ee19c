import pytest

from tests.delivery.helpers import assert_nothing_before_marker, move, owed, routed


@pytest.fixture
def pinned(team):
    """Three pinned messages that nobody is owed any more."""
    ids = [team.post(text).id for text in ("rules", "plan", "links")]
    routed(team.world)
    for message_id in ids:
        team.admin.UpdatePinnedBoard(channel_id=team.channel.id, pin={"message_id": message_id})
    team.dev.Ack(message_ids=ids)


def test_pins_come_first_within_the_budget_and_only_once(team, pinned, listen):
    message = team.post("work")
    routed(team.world)

    stream = listen(team.dev, include_pins=True, max_messages=2)

    assert stream.texts(team.dev, 1) == ["work"]
    assert stream.pins(team.dev) == [["rules", "plan"], ["links"]]
    team.dev.Ack(message_ids=[message.id])
    assert_nothing_before_marker(stream, team.dev)
    assert len(stream.pins(team.dev)) == 2


def test_pins_are_for_those_who_ask_and_have_the_channel_in_their_sweep_set(team, pinned, listen):
    move(team.qa, None)

    stream = listen(team.lead, team.qa, include_pins=True).attach(team.dev)

    for agent in team.lead, team.qa, team.dev:
        assert_nothing_before_marker(stream, agent)
        assert stream.pins(agent) == []


def test_fetch_adds_pins_where_the_budget_has_room(team, pinned):
    team.post("work")
    assert owed(team.dev) == ["work"]

    response = team.dev.fetch(include_pins=True, max_messages=3)

    got = [(each.message.blocks[0].text, each.kind) for each in response.deliveries]
    assert (got, response.remaining) == ([("work", 1), ("rules", 3), ("plan", 3)], 0)
