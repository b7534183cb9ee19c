"""Plain `def` handlers, and SyncClient."""

import asyncio
import inspect
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from compass_client import Client, CompassError, NotFound, Runner, SyncClient, SyncTurn, Turn
from compass_client.testing import play
from tests.sdk.support import PATIENCE, soon
from tests.support.waiting import eventually


@pytest.fixture
def client(world):
    with SyncClient(world.address, world.admin.key) as client:
        yield client


def shout(turn, mark="!"):
    for each in turn.deliveries:
        turn.finish(each, each.text.upper() + mark)


async def shout_async(turn):
    for each in turn.deliveries:
        await turn.finish(each, each.text.upper() + "!")


def hands_on(turn):
    return shout_async(turn)


def pops(turn):
    job = turn.deliveries.pop()
    assert not turn.deliveries
    turn.finish(job, "HELLO!")


class Shouter:
    def __call__(self, turn):
        shout(turn)

    async def later(self, turn):
        assert type(turn) is Turn
        await shout_async(turn)


SHOUTER = Shouter()


@pytest.mark.parametrize(
    "handler",
    [
        shout,
        partial(shout, mark="!"),
        SHOUTER,
        SHOUTER.__call__,
        hands_on,
        lambda turn: shout(turn, "!"),
        lambda turn: [turn.finish(each, "HELLO!") for each in turn.deliveries],
        lambda turn: SHOUTER.later(turn),
        lambda turn, later=SHOUTER.later: later(turn),
        lambda turn: shout(turn, "!" * bool(shout_async)),
        lambda turn: asyncio.to_thread(shout, turn),
        pops,
        lambda turn: asyncio.gather(turn.finish(turn.deliveries[0], "HELLO!")),
    ],
)
async def test_whatever_its_shape_a_handler_answers(admin, runner, scout, handler):
    await runner.add(handler, scout.key)

    result = await admin.request("scout", "hello", timeout=PATIENCE)

    assert (result.state, result.text) == ("answered", "HELLO!")


@pytest.mark.slow
async def test_more_handlers_block_at_once_than_a_pool_of_threads_has(admin, runner, world):
    agents = [world.agent(f"a{number}") for number in range(40)]
    everybody = threading.Barrier(len(agents), timeout=PATIENCE)

    def handle(turn):
        everybody.wait()
        shout(turn)

    await asyncio.gather(*(runner.add(handle, each.key) for each in agents))
    results = await admin.gather({each.handle: "up" for each in agents}, timeout=PATIENCE)

    assert {each.text for each in results.values()} == {"UP!"}


async def test_its_steers_files_requests_and_client_block_too(
    admin, runner, scout, world, tmp_path
):
    started = threading.Event()

    def handle(turn):
        (job,) = turn.deliveries
        started.set()
        steer = turn.next_steer()
        job.files[0].save(tmp_path / "saved")
        echoed = turn.request("echo", "again", files=job.files)
        me = turn.agent.client.whoami().account.handle
        turn.finish(job, [steer.text, echoed.files[0].read().decode(), me])

    def echo(turn):
        turn.finish(turn.deliveries[0], files=turn.deliveries[0].files)

    await runner.add(handle, scout.key)
    await runner.add(echo, world.agent("echo").key)
    asking = asyncio.create_task(admin.request("scout", files={"log": b"lines"}, timeout=PATIENCE))
    await eventually(started.is_set)
    await admin.post("@scout", "@scout hurry")

    assert (await asking).text == "@scout hurry\n\nlines\n\nscout"
    assert (tmp_path / "saved").read_bytes() == b"lines"


@pytest.mark.slow
async def test_a_cancelled_thread_that_hangs_stalls_nothing_and_can_post_no_more(
    admin, runner, scout
):
    seen, go_on = queue.Queue(), threading.Event()

    def handle(turn):
        (job,) = turn.deliveries
        if job.text == "first":
            seen.put("started")
            go_on.wait(2 * PATIENCE)
        try:
            shout(turn)
        except asyncio.CancelledError:
            seen.put("refused")

    await runner.add(handle, scout.key)
    await admin.post("@scout", "first")
    await eventually(seen.qsize)
    await admin.cancel_turn("scout")

    assert (await admin.request("scout", "second", timeout=PATIENCE)).text == "SECOND!"
    go_on.set()
    await eventually(lambda: list(seen.queue) == ["started", "refused"])
    assert len(await admin.list_messages("@scout")) == 1


async def test_a_call_that_waits_ends_with_the_turns_time(admin, scout):
    ended = threading.Event()

    def handle(turn):
        try:
            turn.next_steer()
        except asyncio.CancelledError:
            ended.set()

    async with Runner(admin, max_turn_seconds=1) as runner:
        await runner.add(handle, scout.key)
        await admin.post("@scout", "wait")
        await eventually(ended.is_set)


async def test_its_error_fails_the_turn(admin, runner, scout):
    def handle(turn):
        if not turn.deliveries[0].redelivered:
            next(iter(()))
        shout(turn)

    await runner.add(handle, scout.key)

    assert (await admin.request("scout", "twice", timeout=PATIENCE)).text == "TWICE!"


@pytest.mark.parametrize(("source", "derived"), [(Client, SyncClient), (Turn, SyncTurn)])
def test_it_has_every_method_with_its_signature(source, derived):
    names = [each for each in dir(source) if not each.startswith("_")]

    for name in names:
        assert inspect.signature(getattr(derived, name)) == inspect.signature(getattr(source, name))
    assert not any(inspect.iscoroutinefunction(getattr(derived, each)) for each in names)


def test_a_script_posts_polls_and_follows_events(client, scout):
    events = client.events()
    assert next(events).kind == "ready"

    posted = client.post("@scout", "Hello", files={"a": b"bytes"})

    as_scout = client.with_key(scout.key)
    (delivery,) = as_scout.fetch(wait=PATIENCE).deliveries
    assert (delivery.text, list(delivery.files[0].chunks())) == ("Hello", [b"bytes"])
    as_scout.ack(as_scout.get_message(each).id for each in [posted.id])
    assert not as_scout.fetch().deliveries
    event = next(each for each in events if each.kind == "message_posted")
    assert event.frame.message_posted.message.id == posted.id
    with pytest.raises(NotFound):
        client.get_channel("nowhere")


def test_threads_share_one(client, scout):
    with ThreadPoolExecutor(8) as pool:
        posted = list(pool.map(lambda n: client.post("@scout", str(n)), range(24)))

    assert [each.blocks[0].text for each in posted] == list(map(str, range(24)))


async def test_it_works_under_a_running_loop_as_in_a_notebook(client, admin, world, caplog):
    for _ in range(50):
        assert (
            client.whoami().account.id == (await soon(admin.whoami())).account.id == world.admin.id
        )
    assert not caplog.records


def test_a_generator_behind_a_plain_function_acks_nothing():
    played = play(lambda turn: (shout(turn) for _ in "a"), "hello", catch=True)

    assert (type(played.error), played.acked) == (TypeError, [])


def test_closing_ends_anothers_wait_with_an_error(client):
    events = client.events()
    next(events)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(list, events)
        client.close()

        assert isinstance(waiting.exception(PATIENCE), CompassError)


SCRIPTS = {
    "is never closed": "print(next(events := client.events()).kind)",
    "is closed as it exits": """
def follow():
    with client:
        yield from client.events()
print(next(events := follow()).kind)
""",
    "forks before and after a call": """
if not os.fork():
    print(next(client.events()).kind, flush=True)
    os._exit(0)
os.wait()
client.whoami()
if not os.fork():
    try:
        client.whoami()
    except CompassError:
        os._exit(0)
    os._exit(1)
sys.exit(os.wait()[1] > 0)
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_exits_well_whose_client(world, name):
    start = "import os, sys; from compass_client import *; client = SyncClient(*sys.argv[1:])\n"

    done = subprocess.run(
        [sys.executable, "-c", start + SCRIPTS[name], world.address, world.admin.key],
        capture_output=True,
        timeout=60,
    )

    assert (done.returncode, done.stdout) == (0, b"ready\n")
    assert b"Traceback" not in done.stderr
