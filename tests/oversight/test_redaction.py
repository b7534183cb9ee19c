"""After a redaction, nothing that Compass keeps or hands over holds the secret."""

import pytest

from compass_client import answers_of, ask, asks_of, question
from tests.delivery.helpers import make_team, owed, query, routed
from tests.oversight.test_loops import notices
from tests.support.errors import refused
from tests.support.waiting import eventually

SECRET = "hunter2swordfish"


def holders(world):
    """The tables of the workspace that have the secret, as text or as bytes."""
    tables = query(
        world,
        "SELECT table_name FROM information_schema.columns "
        "WHERE column_name = 'tenant_id' AND table_schema = 'public'",
    )
    pattern = f"{SECRET}|{SECRET.encode().hex()}"
    return [
        name
        for (name,) in tables
        if query(world, f"SELECT FROM {name} t WHERE t::text ~* :pattern", pattern=pattern)
    ]


@pytest.mark.slow
async def test_no_table_keeps_any_of_it(team, admin, tmp_path):
    (file := tmp_path / f"{SECRET}.txt").write_text(SECRET)
    asks = [ask(question(f"Is it {SECRET}?", [SECRET, "no"], multiple=True)), ask(f"Or {SECRET}?")]
    text = f"key {SECRET} @{SECRET} @dev"
    message = await admin.post(team.channel, [text, *asks], data={"k": SECRET}, files=[file])
    await admin.with_key(team.qa.key).answer(asks_of(message)[0], [SECRET, "typed"])
    await admin.pin(team.channel, message)
    routed(team.world)
    team.dev.Reject(message_ids=[message.id], reason=f"cannot use {SECRET}")
    await eventually(lambda: notices(team.admin))
    edited = await admin.post(team.channel, SECRET)
    routed(team.world)
    await admin.update_message(edited, f"{SECRET} @lead")
    routed(team.world)
    assert {"messages", "mentions", "retries", "files", "file_chunks"} <= set(holders(team.world))

    await admin.redact(message)
    await admin.redact(edited)

    await eventually(lambda: holders(team.world) == [])
    assert await admin.search(SECRET) == await admin.list_asks() == []
    assert notices(team.admin)[0].endswith("The last word from `dev`: [Redacted]")
    (pinned,) = await admin.list_pins(team.channel)
    assert pinned.redaction.by_name == team.admin.handle
    assert owed(team.lead)[0].startswith(f"![Redacted by {team.admin.handle} at ")
    assert {"[Redacted]": ["typed"]} in map(answers_of, await admin.list_messages(team.channel))


async def test_a_redacted_answer_leaves_its_ask_too(team, admin):
    asking = await admin.with_key(team.dev.key).post(team.channel, ask("The password?"))
    await admin.answer(asks_of(asking)[0], SECRET)
    answer, _ = await admin.list_messages(team.channel)

    await admin.redact(answer)

    assert holders(team.world) == []
    assert answers_of(await admin.get_message(asking)) == {"The password?": ["[Redacted]"]}


def test_mail_that_a_node_holds_for_a_busy_agent_comes_as_the_marker(team, listen):
    stream = listen(team.dev, team.qa)
    turn_id = stream.begin(team.dev)
    message = team.post(SECRET)
    assert stream.texts(team.qa, 1) == [SECRET]

    team.admin.RedactMessage(message_id=message.id)
    stream.end(team.dev, turn_id)

    (got,) = stream.take(team.dev, 1)
    assert (got.id, got.text[:12]) == (message.id, "[Redacted by")


@pytest.mark.slow
def test_another_node_needs_no_redis_to_learn_of_it(own_fleet, listen):
    own_fleet.start_all()
    other = own_fleet.start_api()
    team = make_team(own_fleet.world())
    stream = listen(team.dev, team.qa, address=other.address)
    turn_id = stream.begin(team.dev)
    message = team.post(SECRET)
    stream.take(team.qa, 1)
    own_fleet.redis.kill()

    team.admin.RedactMessage(message_id=message.id)
    stream.end(team.dev, turn_id)

    assert stream.texts(team.dev, 1)[0].startswith("[Redacted by")


def test_it_says_who_had_been_handed_it(team, listen, compass):
    others = {name: team.world.agent(name, team.lead) for name in ("away", "busy", "fetched")}
    subscribing = [each.ref for each in others.values()]
    team.admin.UpdateChannelMembers(channel_id=team.channel.id, subscribe_handles=subscribing)
    listen(others["busy"]).begin(others["busy"])
    message = team.qa.post(team.channel, f"{SECRET} @lead")
    routed(team.world)
    team.dev.Ack(message_ids=[message.id])
    team.lead.BeginTurn(message_ids=[message.id])
    others["fetched"].fetch()

    said = compass("redact", message.id).replace(f"{team.admin.handle}/", "")

    assert said.splitlines() == [
        "Redacted it.",
        "It had been handed to @dev, @fetched, @lead.",
        "It may have been handed to @busy.",
    ]


def test_it_is_for_the_author_its_owner_or_an_admin(world):
    ana, bob = world.user(), world.user()
    dev, peer = world.agent("dev", owner=ana), world.agent("peer", owner=ana)
    channel = ana.CreateChannel(name="all", member_handles=["dev", "peer", bob.ref]).channel
    by_author, by_owner = (dev.post(channel, SECRET).id for _ in range(2))
    by_admin = dev.post(dev.home_channel_id, SECRET).id

    for other in peer, bob:
        with refused("NOT_FOUND"):
            other.RedactMessage(message_id=by_author)
    names = [
        actor.RedactMessage(message_id=message_id).redaction.by_name
        for actor, message_id in (
            (dev, by_author),
            (ana, by_owner),
            (world.admin, by_admin),
            (ana, by_author),
        )
    ]

    assert names == [dev.ref, ana.handle, world.admin.handle, dev.ref]
    assert holders(world) == []


def test_neither_a_repeat_nor_an_edit_brings_it_back(team):
    message = team.dev.post(team.channel, SECRET, client_request_id="one", streaming=True)
    team.admin.RedactMessage(message_id=message.id)

    repeat = team.dev.post(team.channel, SECRET, client_request_id="one", streaming=True)
    with refused("FAILED_PRECONDITION", "redacted"):
        team.dev.UpdateMessage(message_id=message.id, blocks=[{"text": SECRET}])
    final = team.dev.UpdateMessage(message_id=message.id, final=True).message

    assert repeat.id == message.id
    assert repeat.redaction == final.redaction
    assert final.redaction.by_account_id == team.admin.id
    assert holders(team.world) == []
