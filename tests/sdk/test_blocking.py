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

from compass_client import Client, NotFound, Runner, SyncClient, SyncTurn, Turn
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
        lambda turn: asyncio.gather(turn.finish(turn.deliveries[0], "HELLO!")),
    ],
)
async def test_whatever_its_shape_a_handler_answers(admin, runner, scout, handler):
    await runner.add(handler, scout.key)

    result = await admin.request("scout", "hello", timeout=PATIENCE)

    assert (result.state, result.text) == ("answered", "HELLO!")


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


async def test_a_cancelled_thread_can_post_no_more_and_holds_the_next_turn_back(
    admin, runner, scout
):
    seen, go_on = queue.Queue(), threading.Event()

    def handle(turn):
        seen.put(text := turn.deliveries[0].text)
        if text == "first":
            go_on.wait(PATIENCE)
            try:
                turn.reply(turn.deliveries[0], "too late")
            except asyncio.CancelledError:
                seen.put("refused")

    await runner.add(handle, scout.key)
    await admin.post("@scout", "first")
    await eventually(seen.qsize)
    await admin.cancel_turn("scout")
    await eventually(lambda: admin.list_parked("scout"))
    await admin.post("@scout", "second")

    async def is_in_a_turn_on_it():
        inbox = await admin.peek_inbox("scout")
        return inbox.turn_began_at_unix_ms and not inbox.deliveries[1:]

    await eventually(is_in_a_turn_on_it)
    go_on.set()

    await eventually(lambda: seen.qsize() == 3)
    assert list(seen.queue) == ["first", "refused", "second"]
    assert [each.blocks[0].text for each in await admin.list_messages("@scout")] == [
        "second",
        "first",
    ]


async def test_a_call_that_waits_ends_with_the_turns_time(admin, scout):
    ended = threading.Event()

    def handle(turn):
        try:
            turn.next_steer()
        except asyncio.CancelledError:
            ended.set()

    async with Runner(admin, max_turn_seconds=0.2) as runner:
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
    assert client.whoami().account.id == (await soon(admin.whoami())).account.id == world.admin.id
    assert not caplog.records


def test_a_script_that_never_closes_it_exits_quietly(world):
    script = (
        "import sys; from compass_client import SyncClient\n"
        "client = SyncClient(*sys.argv[1:]); events = client.events(); print(next(events).kind)"
    )

    done = subprocess.run(
        [sys.executable, "-c", script, world.address, world.admin.key],
        capture_output=True,
        timeout=60,
    )

    assert (done.returncode, done.stdout, done.stderr) == (0, b"ready\n", b"")
