"""`compass wait`, alone and as the hook that wakes an idle session."""

import socket

import psutil
import pytest

from compass_cli.coding.exchange import NUDGE
from tests.coding.conftest import owed
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def woken(waiter):
    output, shown = waiter.communicate(timeout=30)
    assert (waiter.returncode, output) == (2, "")
    return shown


def claimant(home):
    """The process id of the newest waiter."""
    claim = wait_until(lambda: "".join(file.read_text() for file in home.rglob("waiter")), 30)
    return int(claim.split()[0])


def test_alone_it_prints_mail_and_acks_nothing(compass, coder, send):
    assert compass.invoke("wait", "--timeout", "0", key=coder.key).exit_code == 124
    message = send("Wake up")

    assert "> Wake up\n" in compass("wait", key=coder.key)

    assert owed(coder) == [message.id]
    refused = compass.invoke("wait")
    assert refused.exit_code == 1
    assert "agent" in refused.stderr


def test_claude_code_is_woken_by_its_newest_waiter(compass, coder, send, harness, home):
    compass("connect", "claude-code", "--as", "coder")
    session = harness()
    session.prompt()
    session.stop()
    claimant(home)
    session.stop()
    older, newer = session.waiters
    wait_until(lambda: claimant(home) == newer.pid, 30)

    message = send("Wake up")

    assert "> Wake up\n" in woken(newer)
    assert (older.communicate(timeout=30), older.returncode) == (("", ""), 0)
    assert owed(coder) == [message.id]
    assert (session.use_tool(), owed(coder)) == ("", [])


@pytest.mark.parametrize("is_dropped", [True, False])
def test_the_prompt_after_a_wake_has_its_mail_once(compass, coder, send, harness, is_dropped):
    compass("connect", "claude-code", "--as", "coder")
    session = harness()
    session.stop()
    message = send("Wake up")
    wake = woken(session.waiters[0])

    prompt = "Something else" if is_dropped else wake
    added = session.fire("UserPromptSubmit", prompt=prompt)

    assert (prompt + added).count("> Wake up\n") == 1
    assert owed(coder) == [message.id]
    assert (session.use_tool(), owed(coder)) == ("", [])


def test_mail_shown_at_the_start_wakes_without_a_repeat(compass, send, harness):
    compass("connect", "claude-code", "--as", "coder")
    send("Left overnight")
    session = harness()

    assert "> Left overnight\n" in session.fire("SessionStart", source="startup")

    assert woken(session.waiters[0]) == NUDGE


def test_a_turn_that_ended_in_an_outage_is_settled_by_the_waiter(
    compass, coder, send, harness, saved, world
):
    compass("connect", "claude-code", "--as", "coder", "--no-wake")
    session = harness()
    send("Before")
    session.prompt()
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        saved(url=f"127.0.0.1:{down.getsockname()[1]}")
        session.stop()
    saved(url=world.address)
    during = send("During")
    compass("connect", "claude-code")

    sent = f'{{"hook_event_name": "Stop", "session_id": "{session.session_id}"}}'
    shown = woken(session.start(session.hooks("Stop")[1]["command"], sent))

    assert "> During\n" in shown
    assert owed(coder) == [during.id]


def test_a_waiter_leaves_when_its_harness_has_gone(compass, coder, harness):
    compass("connect", "claude-code", "--as", "coder")
    session = harness()
    session.stop()
    (waiter,) = session.waiters

    waiter.stderr.close()

    assert waiter.wait(timeout=30) == 0


def test_codex_is_queued_a_nudge_and_gets_its_mail_with_it(compass, send, harness, home):
    codex = home / "bin/codex"
    codex.parent.mkdir()
    codex.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$HOME/queued"\n')
    codex.chmod(0o700)
    queued = home / "queued"
    compass("connect", "codex", "--as", "coder")
    session = harness("codex")
    assert session.stop() == ""
    waiter = psutil.Process(claimant(home))

    send("Wake up")

    wait_until(lambda: queued.exists() and queued.read_text(), 30)
    arguments = ["queue", "--thread", session.session_id, "--message", NUDGE]
    assert queued.read_text().splitlines() == arguments
    text = session.prompt()
    assert "> Wake up\n" in text
    assert "offered before" not in text
    wait_until(lambda: not waiter.is_running() or waiter.status() == psutil.STATUS_ZOMBIE)
