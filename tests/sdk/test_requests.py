"""Asking agents, and gathering their answers."""

import asyncio

import pytest

from compass_client import InvalidArgument, NotFound, Runner, Unauthenticated, text_of
from tests.delivery.helpers import owed, query, routed
from tests.sdk.asking import HOUR, handed, shout
from tests.sdk.support import Script, soon, texts
from tests.support.waiting import eventually


async def test_a_person_gets_an_answer_with_its_data_and_files(admin, runner, scout):
    await runner.add(shout, scout.key)

    result = await soon(admin.request("scout", "map", data={"n": 2**63}, files={"log": b"x"}))

    assert (result.state, result.text, result.data) == ("answered", "MAP", {"n": 2**63})
    assert await result.files[0].read() == b"x"


@pytest.mark.parametrize("change", ["converted", "retired"])
async def test_a_remembered_dm_is_used_only_while_it_is_that_agents(
    world, admin, runner, scout, change, monkeypatch, tmp_path
):
    (tmp_path / "a.txt").write_text("a")
    monkeypatch.setattr("compass_client._channel_ids._MEMORY_SECONDS", HOUR)
    await runner.add(shout, scout.key)
    first = (await soon(admin.request("scout", "one"))).message.channel_id
    with monkeypatch.context() as patch:
        patch.setattr(admin, "open_dm", None)
        assert (await soon(admin.request("scout", "two"))).text == "TWO"

    if change == "converted":
        await admin.update_members(first, add=[world.agent("third").handle], convert_to="trio")
    else:
        world.admin.RetireAgent(agent_handle="scout")
        await runner.add(shout, world.agent("scout").key)
    result = await soon(admin.request("scout", iter(["secret"]), files=tmp_path.glob("*.txt")))

    assert (result.text, [each.name for each in result.files]) == ("SECRET", ["a.txt"])
    assert result.message.channel_id == (await admin.open_dm("scout")).id != first
    assert query(world, "SELECT count(*) FROM messages WHERE channel_id = :id", id=first) == [(4,)]


async def test_a_bad_timeout_is_refused_before_a_dm_is_opened(admin, scout):
    before = await admin.list_channels()

    with pytest.raises(InvalidArgument, match="timeout"):
        await admin.request("scout", "map", timeout=-1)

    assert await admin.list_channels() == before


async def test_each_part_of_a_gather_gets_the_files_of_an_iterator(world, admin, runner, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    for name in "w1", "w2":
        await runner.add(shout, world.agent(name).key)
    parts = {"w1": "read", "w2": "read"}

    results = await soon(admin.gather(parts, files=tmp_path.glob("*.txt")))

    found = [(each.text, [file.name for file in each.files]) for each in results.values()]
    assert found == [("READ", ["a.txt"])] * 2


@pytest.mark.parametrize("typed", ["#jobs", " \uff03jobs", "\ufe5fjobs", "\u200b#jobs"])
async def test_a_queue_is_asked_however_its_sign_is_typed(admin, runner, scout, typed):
    jobs = await admin.create_channel("jobs", queue=True, members=["scout"])
    await admin.update_members(jobs, subscribe=["scout"])
    await runner.add(shout, scout.key)

    result = await soon(admin.request(typed, "map"))

    assert (result.text, result.message.channel_id) == ("MAP", jobs.id)


async def test_a_manager_gathers_in_mid_turn_and_is_not_sent_the_answers_again(
    world, admin, runner
):
    lead = world.agent("lead")
    for name in "w1", "w2":
        await runner.add(shout, world.agent(name, lead).key)
    script = Script()
    await runner.add(script, lead.key)
    await admin.post("lead", "job")
    turn = await script.turn()

    results = await soon(turn.gather({"w1": "one", "w2": "two, @lead"}))

    assert {name: each.text for name, each in results.items()} == {"w1": "ONE", "w2": "TWO, @LEAD"}
    assert turn.read_steers() == []
    script.finish()
    await admin.post("lead", "marker")
    assert await script.handle() == ["marker"]
    await eventually(lambda: not lead.PeekInbox().deliveries)


async def test_with_a_key_a_requester_that_died_gets_the_answers_so_far_and_no_work_is_repeated(
    world, admin, runner
):
    lead, done = world.agent("lead"), []
    quick, slow = world.agent("quick", lead), world.agent("slow", lead)

    async def work(turn):
        done.extend((turn.agent.handle, each.text) for each in turn.deliveries)
        await shout(turn)

    await runner.add(work, quick.key)
    job = await admin.post("lead", "job")
    async with Runner(admin) as dying:
        await dying.add(script := Script(), lead.key)
        turn = await script.turn()
        parts = {"quick": "a", "slow": "b"}
        gathering = asyncio.create_task(turn.gather(parts, timeout=HOUR, key=job.id))
        await eventually(lambda: query(world, "SELECT FROM requests WHERE state = 'answered'"))
        gathering.cancel()
        await dying.close(grace=0)
    mail = (await admin.with_key(lead.key).fetch()).deliveries
    assert sorted((each.text, each.is_answer) for each in mail) == [("A", True), ("job", False)]

    await runner.add(script := Script(), lead.key, max_messages=1)
    turn = await script.turn()
    await runner.add(work, slow.key)
    again = {"quick": "other words", "slow": "other words"}
    results = await soon(turn.gather(again, timeout=HOUR, key=turn.deliveries[0].id))
    script.finish()

    assert [each.text for each in results.values()] == ["A", "B"]
    assert done == [("quick", "a"), ("slow", "b")]
    await admin.post("lead", "marker")
    assert await script.handle() == ["marker"]


@pytest.mark.parametrize("way", ["reply", "stream", "a post that names no message"])
async def test_the_last_reply_of_a_turn_is_the_answer(admin, runner, scout, way):
    script = Script()
    await runner.add(script, scout.key)
    asking = asyncio.create_task(admin.request("scout", "map"))
    turn = await script.turn()
    (job,) = turn.deliveries
    assert (job.message.is_request, job.deadline is not None) == (True, True)

    async def say(text, streaming=False):
        if way == "a post that names no message":
            await turn.agent.client.post(job.message.channel_id, text)
        else:
            await turn.reply(job, text, streaming=streaming)

    await say("looking")
    routed(scout.world)
    # As a coding agent does, which is not done for that.
    await turn.agent.client.ack([job.id])
    assert not scout.owner.WaitForAnswers(message_ids=[job.id]).outcomes
    await say("found", streaming=way == "stream")
    script.finish()

    assert ((result := await soon(asking)).state, result.text) == ("answered", "found")
    await admin.with_key(scout.key).reply(job.message, "an afterthought")
    routed(scout.world)
    (outcome,) = scout.owner.WaitForAnswers(message_ids=[job.id]).outcomes
    assert text_of(outcome.answer) == "found"


async def test_a_post_that_could_answer_either_of_two_requests_answers_neither(admin, scout):
    agent = admin.with_key(scout.key)
    asking = asyncio.gather(admin.request("scout", "one"), admin.request("scout", "two"))
    await eventually(lambda: len(owed(scout)) == 2)
    jobs = (await agent.fetch()).deliveries
    turn_id = await agent.begin_turn(each.id for each in jobs)

    await agent.post(jobs[0].message.channel_id, "42")
    await agent.end_turn(turn_id, ack=[each.id for each in jobs])

    assert [(each.state, "no answer" in each.text) for each in await soon(asking)] == [
        ("failed", True)
    ] * 2


async def test_many_requests_that_are_finished_at_once_each_get_their_own_answer(
    admin, runner, scout
):
    async def handle(turn):
        await asyncio.gather(*(turn.finish(job, job.text) for job in turn.deliveries))

    await runner.add(handle, scout.key)

    results = await soon(asyncio.gather(*(admin.request("scout", f"{n}") for n in range(60))))

    assert [each.text for each in results] == [f"{n}" for n in range(60)]


async def test_a_request_that_is_rejected_or_parked_fails_with_the_reason(world, admin, runner):
    async def reject(turn):
        await turn.reject(turn.deliveries[0], "not my job")

    async def crash(_):
        raise ValueError("no such repository")

    await runner.add(reject, world.agent("picky").key)
    await runner.add(crash, world.agent("broken").key)
    gathering = asyncio.create_task(admin.gather({"picky": "a", "broken": "b"}))
    await eventually(
        lambda: query(
            world, "UPDATE retries SET parked_at = now() WHERE error IS NOT NULL RETURNING 1"
        )
    )

    assert [(each.state, each.text) for each in (await soon(gathering)).values()] == [
        ("failed", "not my job"),
        ("failed", "ValueError: no such repository"),
    ]


@pytest.mark.parametrize("place", ["in a turn", "outside one"])
@pytest.mark.slow
async def test_requests_one_after_another_are_no_loop(world, admin, runner, scout, place):
    lead = world.agent("lead")
    for name in "lead", "scout":
        await admin.set_hop_budget(name, 3)
    await runner.add(shout, scout.key)
    requester = admin.with_key(lead.key)
    if place == "in a turn":
        await runner.add(script := Script(), lead.key)
        await admin.post("lead", "job")
        requester = await script.turn()

    results = [await requester.request("scout", f"job {n}", timeout=10) for n in range(25)]

    assert texts(results) == [f"JOB {n}" for n in range(25)]
    assert place == "in a turn" or owed(lead) == []


async def test_requests_that_breed_are_stopped(world, admin, runner):
    names = [f"link{n}" for n in range(6)]

    async def pass_on(turn):
        await turn.request(names[names.index(turn.agent.handle) + 1], "you", timeout=HOUR)

    for name in names:
        await runner.add(pass_on, world.agent(name).key)
        await admin.set_hop_budget(name, 3)
    await admin.post(names[0], "you")

    await eventually(lambda: query(world, "SELECT FROM paused_posts"))
    assert query(world, "SELECT count(*) FROM requests") == [(4,)]


async def test_a_held_answer_is_no_answer_yet_and_no_failure(world, admin, scout):
    asking = asyncio.create_task(admin.request("scout", "map", timeout=HOUR))
    (job,) = await handed(scout)
    await admin.set_agent_paused("scout", True)

    await admin.with_key(scout.key).finish(job.message, "found")

    routed(world)
    assert not world.admin.WaitForAnswers(message_ids=[job.id]).outcomes
    await admin.set_agent_paused("scout", False)
    assert (await soon(asking)).text == "found"


async def test_only_its_recipients_post_in_its_dm_answers_a_request(world, admin, scout):
    guest = world.agent("guest")
    asking = asyncio.create_task(admin.with_key(guest.key).request("scout", "map"))
    (job,) = await handed(scout)

    await admin.reply(job.message, "the owner chips in")
    with pytest.raises(InvalidArgument, match="where it was made"):
        await admin.with_key(scout.key).post("scout", "secret", reply_to=job.message, finish=True)
    elsewhere = {"channel_id": scout.home_channel_id, "blocks": [{"text": "secret"}]}
    scout.PostMessage(**elsewhere, reply_to_message_id=job.id, finish=True)

    assert ((result := await soon(asking)).state, result.message) == ("failed", None)


async def test_a_wait_ends_when_its_key_is_revoked(world, admin, scout):
    lead = world.agent("lead")
    asking = asyncio.create_task(admin.with_key(lead.key).request("scout", "map", timeout=HOUR))
    await handed(scout)

    await admin.set_agent_suspended("lead", True)

    with pytest.raises(Unauthenticated):
        await soon(asking)


@pytest.mark.slow
async def test_large_answers_come_in_several_responses(world, admin, runner):
    async def answer_at_length(turn):
        await turn.finish(turn.deliveries[0], "x" * 250_000)

    names = [f"w{n}" for n in range(18)]
    for name in names:
        await runner.add(answer_at_length, world.agent(name).key)

    for _ in "as they come", "all at once":
        results = await soon(admin.gather(dict.fromkeys(names, "go"), key="k"))
        assert [len(each.text) for each in results.values()] == [250_000] * 18


async def test_a_wrong_request_sets_nobody_to_work(world, admin, scout):
    colleague = world.user()
    with pytest.raises(NotFound, match="scuot"):
        await admin.gather({"scout": "a", "scuot": "b"})
    with pytest.raises(InvalidArgument, match="one agent"):
        await admin.gather({"scout": "a", scout.ref: "b"})
    with pytest.raises(InvalidArgument, match="to an agent in your DM"):
        await admin.request(colleague.handle, "a")
    with pytest.raises(InvalidArgument, match="no timeout"):
        await admin.request("scout", "a", timeout=0)
    with pytest.raises(TypeError, match="dict"):
        await admin.gather(["a"])

    assert await admin.gather({}) == {}
    assert query(world, "SELECT * FROM messages") == []


@pytest.mark.parametrize("ending", ["finish", "fail"])
@pytest.mark.slow
async def test_no_reply_to_a_request_comes_to_its_requester_as_a_job(world, admin, runner, ending):
    async def report_progress(turn):
        await turn.reply(turn.deliveries[0], "looking")
        await shout(turn)

    await runner.add(report_progress, world.agent("worker").key)
    await runner.add(script := Script(), (lead := world.agent("lead")).key)
    await admin.post("lead", "job")
    result = await soon((await script.turn()).request("worker", "map"))

    getattr(script, ending)()

    (note,) = result.other_reply_ids
    assert (result.text, text_of(await admin.get_message(note))) == ("MAP", "looking")
    if ending == "fail":
        assert await script.handle() == ["job"]
    await admin.post("lead", "marker")
    assert await script.handle() == ["marker"]
    await eventually(lambda: not lead.PeekInbox().deliveries)


@pytest.mark.parametrize("other_mail", [False, True])
async def test_a_post_that_may_be_about_something_else_is_no_answer(admin, scout, other_mail):
    agent = admin.with_key(scout.key)
    asking = asyncio.create_task(admin.request("scout", "map"))
    (job,) = await handed(scout)
    if other_mail:
        await admin.post(job.message.channel_id, "and how are you?")
        routed(scout.world)
    ids = [each.id for each in (await agent.fetch()).deliveries]
    turn_id = await agent.begin_turn(ids)

    if not other_mail:
        await agent.reply(job.message, "the answer")
        routed(scout.world)
    await agent.post(job.message.channel_id, "by the way")
    await agent.end_turn(turn_id, ack=ids)

    result = await soon(asking)
    assert result.state == "failed" if other_mail else result.text == "the answer"


@pytest.mark.parametrize("then", ["acks", "fails again"])
@pytest.mark.slow
async def test_a_failed_turns_reply_is_no_answer_and_its_error_is_told(admin, runner, scout, then):
    async def handle(turn):
        if not turn.deliveries[0].redelivered:
            await turn.reply(turn.deliveries[0], "looking")
        elif then == "acks":
            return
        raise ValueError("boom")

    await runner.add(handle, scout.key)

    result = await soon(admin.request("scout", "map", timeout=HOUR if then == "acks" else 4))

    expected = ("failed", "no answer") if then == "acks" else ("expired", "ValueError: boom")
    assert (result.state, expected[1] in result.text) == (expected[0], True)


async def test_one_refused_request_of_several_fails_alone(world, admin, runner, scout):
    await runner.add(shout, scout.key)
    world.agent("other")

    results = await soon(admin.gather({"scout": "good", "other": "x" * 300_000}, key=5))

    assert (results["scout"].text, results["other"].state) == ("GOOD", "failed")
    assert "the limit is" in results["other"].text


async def test_a_key_of_none_is_no_key(admin, runner, scout):
    await runner.add(shout, scout.key)

    results = [await soon(admin.request("scout", text, key=None)) for text in ("one", "two")]

    assert [each.text for each in results] == ["ONE", "TWO"]
