"""Asks, replies, pins, groups and events, by names."""

from contextlib import aclosing

import pytest

from compass_client import (
    Client,
    FailedPrecondition,
    InvalidArgument,
    Listener,
    Runner,
    Unauthenticated,
    answers_of,
    ask,
    asks_of,
    question,
    text_of,
)
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually


async def test_an_ask_is_answered_by_label_id_or_text_and_steers_the_asker(admin, scout):
    asker = admin.with_key(scout.key)
    block = ask(
        question("Ship?", ["Yes", "No"], recommended="No"),
        question("Where?", ["EU", "US"], multiple=True),
        "Why?",
        "When?",
    )
    posted = await asker.post("scout", ["Before I go on:", block])
    assert "Ship?\n1) Yes\n2) No (recommended)" in text_of(posted)
    with pytest.raises(InvalidArgument, match="one for each"):
        await admin.answer(asks_of(posted)[0], "yes")

    await admin.answer(asks_of(posted)[0], "yes", ["2", "EU"], "It is ready", None)

    (steer,) = (await asker.fetch(wait=20)).deliveries
    answers = answers_of(steer.message)
    assert sorted(answers.pop("Where?")) == ["EU", "US"]
    assert answers == {"Ship?": ["Yes"], "Why?": ["It is ready"], "When?": []}
    assert steer.is_steer
    assert "Ship?\nAnswer: Yes" in steer.text


async def test_a_reply_follows_its_message_into_a_merged_topic(admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    kept = await admin.post("scout", "hi", topic="old", create_topic=True)
    turn = await script.turn()
    other = await turn.agent.client.post("scout", "x", topic="new", create_topic=True)
    await admin.update_topic("scout", "OLD", name="new")

    reply = await turn.reply(turn.deliveries[0], "hello")

    assert (reply.channel_id, reply.topic_id) == (kept.channel_id, other.topic_id)


async def test_a_reply_where_the_agent_may_not_post_goes_to_the_author(world, admin, runner, scout):
    # A namesake of the author, to whom a bare handle would lead.
    world.agent("boss")
    boss, script = world.agent("boss", owner=world.user()), Script()
    author = admin.with_key(boss.key)
    await admin.create_channel("news", members=["scout", boss.owner.handle], mandatory=True)
    await admin.with_key(boss.owner.key).update_members("news", add="boss")
    await admin.set_channel_policy("news", owner=boss.ref, mandatory=True)
    await runner.add(script, scout.key)
    await author.post("news", "Report!")
    turn = await script.turn()

    reply = await turn.reply(turn.deliveries[0], "All is well")

    assert reply.channel_id == (await author.open_dm(scout.ref)).id


async def test_pins_are_context_that_starts_no_turn_and_comes_once(admin, link, scout):
    reader, script = admin.with_key(scout.key), Script()
    await admin.pin("scout", await reader.post("scout", "rules"))
    assert texts((await reader.fetch(pins=True)).pins) == ["rules"]
    async with Listener(reader) as listener:
        await listener.add(pins=True)
        batch = await soon(anext(listener))
        assert (texts(batch.pins), batch.deliveries) == (["rules"], ())

    async with Client(link.address, scout.key) as client, Runner(client) as runner:
        await runner.add(script)
        for text in ("before an outage", "after it"):
            await admin.post("scout", text)
            turn = await script.turn()
            script.finish()
            assert (texts(turn.pins), texts(turn.deliveries)) == (["rules"], [text])
            link.cut()


async def test_a_group_name_that_fits_several_lists_them(admin):
    for parent in ("a", "b"):
        await admin.create_group("docs", parent=await admin.create_group(parent))

    with pytest.raises(FailedPrecondition, match="a/docs"):
        await admin.create_channel("c", group="docs")
    assert (await admin.create_channel("c", group="B/docs")).group_id


async def next_post(events):
    while (event := await soon(anext(events))).kind != "message_posted":
        assert event.kind != "resync_required"
    return event, text_of(event.frame.message_posted.message)


async def test_events_resume_after_an_outage_and_from_a_saved_place(world, admin, link, scout):
    async with Client(link.address, world.admin.key) as client, aclosing(client.events()) as events:
        assert (await soon(anext(events))).kind == "ready"
        link.losing_responses = True
        await admin.post("scout", "one")
        await eventually(lambda: b"one" in link.lost)
        link.cut()
        await admin.post("scout", "two")
        (first, one), (_, two) = await next_post(events), await next_post(events)

    assert (one, two) == ("one", "two")
    async with aclosing(admin.events(since_seq=first.seq, epoch=first.epoch)) as events:
        assert (await next_post(events))[1] == "two"


@pytest.mark.parametrize("lost", ["epoch", "seq"])
async def test_events_that_cannot_be_replayed_are_a_resync(admin, scout, lost):
    async with aclosing(admin.events()) as events:
        ready = await soon(anext(events))
    seq, epoch = (ready.seq, ready.epoch ^ 1) if lost == "epoch" else (0, ready.epoch)

    async with aclosing(admin.events(since_seq=seq, epoch=epoch)) as events:
        assert (await soon(anext(events))).kind == "resync_required"
        await admin.post("scout", "live")
        assert (await next_post(events))[1] == "live"


async def test_events_end_when_the_key_is_revoked(admin):
    key = await admin.create_key()
    events = admin.with_key(key.secret).events()
    await soon(anext(events))

    await admin.revoke_key(key.key_id)

    with pytest.raises(Unauthenticated):
        await next_post(events)
