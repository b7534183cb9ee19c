"""Cancelling a turn, and stopping agents."""

import asyncio

import pytest

from compass.v1 import comms_pb2
from compass.v1 import oversight_pb2 as pb
from compass_client import Client, Runner
from compass_client._listen import runner as runner_module
from tests.delivery.helpers import labels, owed, query, routed
from tests.sdk.support import Link, Script, soon, texts
from tests.support.errors import refused
from tests.support.waiting import eventually, wait_until


def state(team, message, agent):
    return team.admin.GetReceipts(message_id=message.id, agent_handle=agent.ref).receipts[0]


def presence(agent):
    entries = agent.owner.GetRoster(scope=comms_pb2.ROSTER_SCOPE_OWNER).entries
    return next(each.presence for each in entries if each.agent_account_id == agent.id)


@pytest.fixture(params=["on record", "in its first moment"])
def enter(request, monkeypatch):
    """Waits for a script's next turn."""
    is_recorded = request.param == "on record"
    if not is_recorded:
        monkeypatch.setattr(runner_module, "_QUICK_SECONDS", 600)

    async def enter(script):
        turn = await script.turn()
        if is_recorded:
            await turn.begin()
        return turn

    return enter


async def test_a_cancelled_turn_is_parked_and_the_agent_goes_on(team, admin, runner, enter):
    await runner.add(script := Script(), team.dev.key)
    message = team.post("loop for ever")
    await enter(script)

    await admin.cancel_turn("dev")

    await soon(script.cancelled.wait())
    (parked,) = await eventually(admin.list_parked)
    assert (parked.message_id, parked.cancelled, parked.rejected) == (message.id, True, False)
    assert parked.reason == f"Cancelled by {team.admin.handle}."
    assert "cancelled" in state(team, message, team.dev).explanation
    team.post("next")
    assert await script.handle() == ["next"]
    await admin.retry_parked("dev", [message.id])
    assert await script.handle() == ["loop for ever"]
    assert query(team.world, "SELECT max(failures) FROM turns") == [(0,)]


async def test_a_dropped_turn_is_discarded(team, admin, runner, enter):
    await runner.add(script := Script(), team.dev.key)
    message = team.post("@dev no")
    await enter(script)

    await admin.cancel_turn("dev", drop=True)

    await eventually(lambda: state(team, message, team.dev).state == pb.RECEIPT_STATE_DISCARDED)
    team.post("next")
    assert await script.handle() == ["next"]
    assert await admin.list_parked() == []


async def test_a_stopped_subtree_keeps_its_mail_until_it_is_resumed(team, admin, enter):
    outsider = team.world.agent("outsider")
    async with Runner(admin, max_turns=1) as runner:
        # One of the two has its mail, and waits for a place.
        await runner.add(script := Script(), team.dev.key)
        await runner.add(script, team.qa.key)
        team.post("work")
        await enter(script)

        assert (await admin.stop_agents("lead")).agents == 3

        await soon(script.cancelled.wait())
        team.post("later")
        await runner.add(other := Script(), outsider.key)
        team.admin.post(outsider.home_channel_id, "hello")
        assert await other.handle() == ["hello"]
        assert script._turns.empty()
        assert await admin.list_parked() == []

        assert await admin.set_agent_paused("lead", False, subtree=True) == 3

        assert [await script.handle() for _ in range(2)] == [["work", "later"]] * 2


async def test_a_cancel_with_no_turn_running_spares_the_next(team, admin, runner):
    await runner.add(script := Script(), team.dev.key)

    assert not (await admin.cancel_turn("dev")).found_turn
    team.post("after")

    await (turn := await script.turn()).begin()
    team.post("@dev still there?")
    assert (await soon(turn.next_steer())).text == "@dev still there?"
    assert not script.cancelled.is_set()


async def test_a_cancel_reaches_an_agent_that_was_disconnected_meanwhile(team, admin):
    async with (
        Link(team.world.address) as link,
        Client(link.address, team.dev.key) as client,
        Runner(client) as runner,
    ):
        await runner.add(script := Script())
        team.post("work")
        await (await script.turn()).begin()
        link.losing_responses = True
        await admin.cancel_turn("dev")
        await eventually(lambda: link.lost)
        link.cut()

        await soon(script.cancelled.wait())


async def test_a_handler_that_swallows_the_cancellation_does_not_undo_it(team, admin, runner):
    started = asyncio.Event()

    async def stubborn(turn):
        started.set()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.Event().wait()

    await runner.add(stubborn, team.dev.key)
    message = team.post("work")
    await soon(started.wait())
    await admin.cancel_turn("dev")
    await eventually(admin.list_parked)
    await runner.close()

    assert state(team, message, team.dev).state == pb.RECEIPT_STATE_PARKED


async def test_a_cancelled_request_fails_and_a_stopped_job_goes_to_another(team, admin, runner):
    queue = await admin.create_channel("jobs", queue=True, members=["dev", "qa"])
    await admin.update_members(queue, subscribe=["dev", "qa"])
    await runner.add(dev := Script(), team.dev.key)
    asking = asyncio.create_task(admin.request("dev", "Map it"))
    await (await dev.turn()).begin()

    await admin.cancel_turn("dev")
    result = await soon(asking)
    assert (result.state, result.text) == ("failed", f"Cancelled by {team.admin.handle}.")

    await admin.post(queue, "job")
    await (await dev.turn()).begin()
    await runner.add(qa := Script(), team.qa.key)
    await admin.stop_agents("dev")
    assert await qa.handle() == ["job"]


async def test_a_turn_that_runs_past_its_limit_fails(team, admin):
    async with Runner(admin, max_turn_seconds=0.2) as runner:
        await runner.add(script := Script(), team.dev.key)
        team.post("hang")
        await script.turn()

        await soon(script.cancelled.wait())
        ((error,),) = await eventually(lambda: query(team.world, "SELECT error FROM retries"))
        assert error == "TimeoutError: The turn ran past max_turn_seconds, which is 0.2."
        await runner.close(grace=0)
    with pytest.raises(ValueError, match="max_turn_seconds"):
        Runner(admin, max_turn_seconds=0)


@pytest.mark.slow
async def test_a_stop_needs_neither_redis_nor_the_same_node(own_fleet):
    own_fleet.start_all()
    other = own_fleet.start_api()
    world = own_fleet.world()
    scout = world.agent("scout")
    async with Client(other.address, scout.key) as client, Runner(client) as runner:
        await runner.add(script := Script())
        world.admin.post(scout.home_channel_id, "work")
        assert texts((await script.turn()).deliveries) == ["work"]
        own_fleet.redis.kill()

        world.admin.StopAgents(all=True)

        await soon(script.cancelled.wait())


def test_a_poller_learns_that_its_own_turn_was_cancelled(team):
    message = team.post("work")
    routed(team.world)
    turn_id = team.dev.BeginTurn(message_ids=[message.id]).turn_id

    done = team.admin.CancelTurn(agent_handle="dev")
    team.admin.CancelTurn(agent_handle="dev")
    team.dev.Ack(message_ids=[message.id])
    team.post("next")

    assert (done.found_turn, done.messages) == (True, 1)
    assert team.dev.fetch(turn_id=turn_id).cancelled_by == team.admin.handle
    assert owed(team.dev) == ["next"]
    assert labels(team.dev.fetch(turn_id=team.dev.BeginTurn().turn_id)) == []
    assert len(team.admin.ListParked().messages) == 1


def test_all_means_ones_own_agents_or_for_an_admin_everybodys(team, compass):
    ana = team.world.user()
    hers = team.world.agent("hers", owner=ana)

    assert compass("stop", "--all", key=ana.key) == "Stopped 1 agent, and cancelled 0 turns.\n"
    with refused("NOT_FOUND"):
        ana.CancelTurn(agent_handle=team.dev.ref)
    with refused("PERMISSION_DENIED"):
        team.lead.StopAgents(agent_handle="dev")
    team.dev.BeginTurn()
    assert compass("stop", "--all") == "Stopped 4 agents, and cancelled 1 turn.\n"
    assert compass("resume", "--all", key=ana.key) == "Resumed 1 agent.\n"
    assert compass("resume", "--all") == "Resumed 3 agents.\n"
    hers.BeginTurn()
    assert compass("cancel", hers.ref).startswith(f"Cancelled the turn of @{hers.ref}")
    assert (
        compass.invoke("stop").exit_code == compass.invoke("resume", "dev", "--all").exit_code == 2
    )


def test_an_agent_whose_stream_died_in_a_turn_is_disconnected(team, listen):
    stream = listen(team.dev)
    turn_id = stream.begin(team.dev)
    team.qa.BeginTurn()
    assert presence(team.dev) == comms_pb2.AGENT_PRESENCE_WORKING

    stream.close()

    wait_until(lambda: presence(team.dev) == comms_pb2.AGENT_PRESENCE_DISCONNECTED)
    assert presence(team.qa) == comms_pb2.AGENT_PRESENCE_WORKING
    message = team.post("there?")
    routed(team.world)
    assert "was disconnected in the middle" in state(team, message, team.dev).explanation
    listen(team.dev, reconnect=True, turn_id=turn_id)
    assert presence(team.dev) == comms_pb2.AGENT_PRESENCE_WORKING


def test_a_cancelled_message_is_not_finished_until_it_is_retried(team):
    message = team.post("work")
    routed(team.world)
    team.dev.BeginTurn(message_ids=[message.id])
    team.admin.CancelTurn(agent_handle="dev")

    with refused("FAILED_PRECONDITION", "cancelled"):
        team.dev.post(team.channel, "partial", reply_to_message_id=message.id, finish=True)

    team.admin.RetryParked(agent_handle="dev", message_ids=[message.id])
    answer = team.dev.post(team.channel, "whole", reply_to_message_id=message.id, finish=True)
    assert answer.blocks[0].text == "whole"
