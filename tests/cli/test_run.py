"""`compass run`, with real programs."""

import asyncio
import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from compass_cli.commands.run.program import ProgramFailed, run_program
from compass_cli.commands.run.program_reply import post_reply
from compass_client import Client, Turn
from tests.delivery.helpers import query, routed
from tests.support.waiting import eventually, wait_until

PAGE = (Path(__file__).parents[2] / "docs/agents/any-program.md").read_text()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scout(world):
    return world.agent("scout")


@pytest.fixture
async def client(world, scout):
    async with Client(world.address, scout.key) as client:
        yield client


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def said_by(compass, handle, channel):
    messages = compass.json("history", channel)
    return [each["text"] for each in messages if each["author_handle"] == handle]


def inbox(agent):
    return agent.PeekInbox()


def failures(world):
    return sum(attempts for (attempts,) in query(world, "SELECT attempts FROM retries"))


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def written(name):
    return wait_until(lambda: Path(name).exists() and Path(name).read_text(), timeout=30)


async def mail(client, channel_id, world):
    world.admin.post(channel_id, "@scout question")
    return (await client.fetch(wait=10)).deliveries


@pytest.mark.parametrize(
    ("number", "agent", "answer"),
    [(0, "shouter", "Good morning!"), (1, "counter", "{admin} wrote 4 words.")],
)
@pytest.mark.slow
def test_the_examples_of_the_page_answer(compass, world, number, agent, answer):
    Path("count.py").write_text(examples("python")[0])

    for line in examples("sh")[number].splitlines():
        _, *words = shlex.split(line)
        compass.spawn(*words[:-1]) if words[-1] == "&" else compass(*words)

    replies = wait_until(lambda: said_by(compass, agent, f"@{agent}"), timeout=30)
    assert replies == [answer.format(admin=world.admin.handle)]
    wait_until(lambda: not world.admin.PeekInbox(agent_handle=agent).deliveries)


def test_one_run_gets_the_batch_and_the_agents_key_and_no_shell(compass, world, scout):
    for text in ("one", "@scout $(touch hacked)"):
        compass("post", "@scout", text)
    routed(world)
    program = """
import json, os, sys
print(json.dumps([json.load(sys.stdin), sys.argv[1:], os.environ["COMPASS_KEY"]]), flush=True)
"""
    child = compass.spawn("run", "--as", "scout", "--json", sys.executable, "-c", program, "$HOME;")

    batch, arguments, key = json.loads(child.stdout.readline())

    assert [(each["text"], each["steer"]) for each in batch["messages"]] == [
        ("@scout $(touch hacked)", True),
        ("one", False),
    ]
    assert arguments == ["$HOME;"]
    assert compass.json("whoami", key=key)["account"]["id"] == scout.id
    wait_until(lambda: not inbox(scout).deliveries)
    assert said_by(compass, "scout", "@scout") == []


def test_each_topic_of_a_batch_gets_a_run_and_a_reply_of_its_own(compass, world, scout):
    world.channel("public", subscribe=[scout])
    for channel, text in (("@scout", "secret"), ("public", "hello"), ("@scout", "hush")):
        compass("post", channel, text)
    routed(world)

    options = ("--reply", "--max-messages", "10")
    compass.spawn("run", *options, "--", "sed", "-n", "s/^> //p", COMPASS_KEY=scout.key)

    wait_until(lambda: not inbox(scout).deliveries, timeout=30)
    assert said_by(compass, "scout", "@scout") == ["secret\nhush"]
    assert said_by(compass, "scout", "public") == ["hello"]


def test_a_request_prints_a_programs_answer_or_fails(compass, world, scout):
    world.agent("absent")
    compass.spawn("run", "--reply", "--", "sed", "-n", "s/^> /\x1b/p", COMPASS_KEY=scout.key)

    assert compass("request", "@scout", "one\ntwo") == "\\x1bone\n\\x1btwo\n"
    assert compass.json("request", "scout", "three")["state"] == "answered"
    expired = compass.invoke("request", "absent", "hello?", "--timeout", "1s")
    assert (expired.exit_code, expired.stdout) == (1, "")
    assert "did not answer in time" in expired.stderr


async def test_each_request_of_a_batch_has_a_run_and_its_whole_answer(compass, world, scout):
    script = "sed -n 's/^> //p' | xargs seq"
    async with Client(world.address, world.admin.key) as admin:
        asking = asyncio.gather(*(admin.request("scout", each) for each in ("1", "2", "99999")))
        await eventually(lambda: len(inbox(scout).deliveries) == 3)
        options = ("--reply", "--max-messages", "10")
        compass.spawn("run", *options, "--", "sh", "-c", script, COMPASS_KEY=scout.key)
        one, two, many = await asking

        assert (one.text, two.text) == ("1", "1\n2")
        assert (await many.files[0].read()).split() == [b"%d" % n for n in range(1, 100_000)]


def test_a_topic_that_was_answered_is_not_run_again_when_another_fails(compass, world, scout):
    world.channel("public", subscribe=[scout])
    for channel, text in (("@scout", "one"), ("@scout", "two"), ("public", "poison")):
        compass("post", channel, text)
    routed(world)
    script = "! grep -q poison && echo $$"

    options = ("--reply", "--max-messages", "10")
    compass.spawn("run", *options, "--", "sh", "-c", script, COMPASS_KEY=scout.key)

    wait_until(lambda: failures(world), timeout=30)
    assert [each.message.blocks[0].text for each in inbox(scout).deliveries] == ["poison"]
    assert len(said_by(compass, "scout", "@scout")) == 1


@pytest.mark.slow
def test_mail_that_keeps_failing_is_parked_and_the_rest_flows(compass, world, scout):
    poison = world.admin.post(scout.home_channel_id, "poison")
    compass("post", "@scout", "good")
    script = "echo done; ! grep -q poison"
    child = compass.spawn("run", "--reply", "--", "sh", "-c", script, COMPASS_KEY=scout.key)

    wait_until(lambda: failures(world), timeout=30)
    # Three more failures would only add their backoffs.
    query(world, "UPDATE retries SET attempts = 4")

    wait_until(lambda: inbox(scout).parked == 1 and not inbox(scout).deliveries, timeout=30)
    assert said_by(compass, "scout", "@scout") == ["done"]
    child.terminate()
    assert f"exited with status 1. Message {poison.id} will come again" in child.communicate()[1]


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 143)]
)
@pytest.mark.slow
def test_a_signal_ends_the_program_and_its_children_and_loses_nothing(
    compass, world, scout, number, status
):
    compass("post", "@scout", "work")
    # The child reports for itself: until it has started, the trap would swallow its signal.
    inner = "sh -c 'echo $PPID $$ > pids; exec sleep 60'"
    script = f"trap 'wait; exit 0' TERM; echo half; {inner} & wait"
    child = compass.spawn("run", "--as", "scout", "--reply", "--", "sh", "-c", script)
    pids = [int(each) for each in written("pids").split()]

    child.send_signal(number)

    assert child.wait(30) == status
    wait_until(lambda: not any(map(is_alive, pids)))
    assert (len(scout.fetch().deliveries), failures(world)) == (1, 0)
    assert said_by(compass, "scout", "@scout") == []
    assert len(compass.json("key", "list", "scout")) == 1, "the temporary key is revoked"


@pytest.mark.slow
def test_a_timeout_ends_the_program_and_fails_the_turn(compass, world, scout):
    compass("post", "@scout", "work")
    child = compass.spawn("run", "--timeout", "1", "--", "sleep", "60", COMPASS_KEY=scout.key)

    wait_until(lambda: failures(world), timeout=30)

    child.terminate()
    assert "ran past its timeout of 1 s" in child.communicate()[1]
    assert len(inbox(scout).deliveries) == 1


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("no-such-program", "Check its spelling"),
        ("cat -n", "No shell reads it"),
        ("./plain.py", "chmod +x"),
    ],
)
def test_a_missing_command_is_refused_before_any_mail_is_taken(
    compass, world, scout, command, cure
):
    Path("plain.py").touch()
    compass("post", "@scout", "work")

    status, _, error = compass.main("run", "--as", "scout", "--", command)

    assert (status, len(error.splitlines())) == (1, 1)
    assert cure in error
    assert [each.redelivered for each in scout.fetch(wait_ms=10_000).deliveries] == [False]


def test_a_program_that_cannot_start_stops_it_and_spends_no_attempt(compass, world, scout):
    Path("script").write_text("echo no first line\n")
    Path("script").chmod(0o755)
    compass("post", "@scout", "work")

    status, _, error = compass.main("run", "--as", "scout", "--", "./script")

    assert (status, "#!/bin/sh" in error) == (1, True)
    assert (len(scout.fetch().deliveries), failures(world)) == (1, 0)


def test_a_key_that_cannot_do_the_job_is_refused(compass, scout):
    assert "Add --as AGENT" in compass.main("run", "--", "cat")[2]
    compass("grant", "scout", "read")
    assert "may only read" in compass.main("run", "--as", "scout", "--reply", "--", "cat")[2]


def test_the_grant_that_is_checked_is_that_of_the_workspace_in_use(compass, world, scout):
    far = f"{world.slug}-far"
    compass("workspace", "create", far, "--new-org")
    compass("-w", far, "grant", "scout", "read")
    compass("grant", "scout", "none")

    result = compass.invoke("run", "--reply", "--", "cat", key=scout.key)

    assert result.exit_code == 1
    assert "may only read" not in result.stderr


def shell(script, stdin=b"", timeout=30):
    return run_program(["sh", "-c", script], stdin, os.environ, timeout=timeout, capture=True)


async def test_a_program_that_reads_nothing_and_writes_a_lot_finishes():
    assert await shell("head -c 3000000 /dev/zero", stdin=b"x" * 3_000_000) == bytes(3_000_000)


async def test_endless_output_fails_the_run():
    with pytest.raises(ProgramFailed, match="more than the 8 MiB"):
        await shell("exec yes")


async def test_a_program_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr("compass_cli.commands.run.program._GRACE_SECONDS", 0.1)

    with pytest.raises(ProgramFailed):
        await shell("trap '' TERM; echo $$ > pid; head -c 9000000 /dev/zero; exec sleep 60")

    assert not is_alive(int(written("pid")))


async def test_a_run_that_is_cancelled_as_it_starts_leaves_no_process():
    running = asyncio.create_task(shell("sh -c 'echo $$ > pid; exec sleep 20' >&2 & wait"))
    # Enough steps of the loop to start the program, and too few to connect its pipes.
    for _ in range(2):
        await asyncio.sleep(0)
    pid = int(written("pid"))

    running.cancel()

    with pytest.raises(asyncio.CancelledError):
        await running
    wait_until(lambda: not is_alive(pid), timeout=5)


def turn_of(client):
    return Turn(SimpleNamespace(client=client), (), 0, (), None)


async def replies(client, channel):
    messages = await client.list_messages(channel)
    return [each.blocks[0].text for each in messages[::-1] if each.author_handle == "scout"]


async def test_mail_that_comes_again_is_answered_once(client, world, scout):
    deliveries = await mail(client, scout.home_channel_id, world)

    for output in (b" \n", b"first \xff\0\n", b"first \xff\0\n", b"in other words\n"):
        await post_reply(turn_of(client), deliveries, output)

    assert await replies(client, scout.home_channel_id) == [r"first \xff\x00"]


async def test_a_long_reply_is_split_and_posted_once(client, world, scout):
    deliveries = await mail(client, scout.home_channel_id, world)
    text = "é" * 150_000

    for _ in range(2):
        await post_reply(turn_of(client), deliveries, text.encode())

    parts = await replies(client, scout.home_channel_id)
    assert (len(parts), "".join(parts)) == (2, text)


async def test_a_reply_goes_to_a_dm_where_the_agent_may_not_post(client, world, scout):
    async with Client(world.address, world.admin.key) as admin:
        news = await admin.create_channel("news", members=["scout"], owner=world.admin.handle)

    deliveries = await mail(client, news.id, world)
    for _ in range(2):
        await post_reply(turn_of(client), deliveries, b"noted")

    assert await replies(client, await client.open_dm(world.admin.handle)) == ["noted"]


@pytest.mark.slow
def test_a_cancel_ends_the_program_and_the_next_mail_is_run(compass, scout):
    script = "grep -q hang && { echo $$ >pid.new; mv pid.new pid; exec sleep 600; }; echo done"
    compass.spawn("run", "--as", "scout", "--reply", "--", "sh", "-c", script)
    compass("post", "@scout", "hang")
    wait_until(Path("pid").exists, timeout=30)

    compass("cancel", "scout")

    wait_until(lambda: not psutil.pid_exists(int(Path("pid").read_text())))
    compass("post", "@scout", "go on")
    wait_until(lambda: said_by(compass, "scout", "@scout") == ["done"])
    assert "Cancelled by" in compass("parked")


@pytest.mark.slow
def test_a_program_gets_the_trace_context_and_the_mail_that_rides_along(world, compass, scout):
    compass("attention", "scout", "mentions")
    traceparent = f"00-{'1' * 32}-{'2' * 16}-01"
    compass("post", "@scout", "context")
    script = 'grep -c "^> "; echo $TRACEPARENT'
    compass.spawn("run", "--as", "scout", "--reply", "--", "sh", "-c", script)

    assert compass.spawn("post", "@scout", "@scout go", TRACEPARENT=traceparent).wait() == 0

    assert wait_until(lambda: said_by(compass, "scout", "@scout"), timeout=30) == [
        f"2\n{traceparent}"
    ]
