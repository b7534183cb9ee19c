"""`compass hook`, as the commands in a connected project's settings."""

import json
import re
import shlex
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from compass.v1.delivery_pb2 import FetchRequest
from compass_cli.coding import exchange
from compass_cli.coding.calls import FETCH_NOW, TURN_ID_FIELD, Calls
from compass_cli.coding.session import held
from compass_cli.common.briefing import DEFAULT_BUDGET
from compass_core.store.identity import workspaces
from tests.coding.conftest import owed
from tests.delivery.helpers import routed
from tests.support.command import COMPASS
from tests.support.faults import frozen
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[2] / "docs/agents/coding-agents.md").read_text()


@pytest.fixture
def connected(compass, coder):
    compass("connect", "claude-code", "--as", "coder", "--no-wake")


@pytest.fixture
def fire(compass, connected, saved):
    """Calls the hook in this process, which is quicker, and returns the messages shown."""

    def fire(event, session="one", **fields):
        sent = json.dumps({"hook_event_name": event, "session_id": session, **fields})
        output = compass("hook", "--connection", saved().folder, stdin=sent)
        fire.output = output
        return re.findall(r"\\n> (.*?)\\n", output)

    return fire


def test_the_examples_of_the_page(compass, harness, project, world):
    connecting, undoing = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    shown = re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1]
    shown = shown.replace("@ann", f"@{world.admin.handle}")
    for line in connecting.splitlines():
        compass(*shlex.split(line)[1:])
    wait_until(lambda: "Run the tests" in compass("inbox", "coder"))

    text = harness().prompt()
    compass(*shlex.split(undoing)[1:])

    assert re.search(re.escape(shown).replace("…", "[0-9a-f-]+"), text)
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_steer_comes_mid_turn_and_a_deliver_at_its_end(compass, coder, send, harness, name):
    compass("connect", name, "--as", "coder", "--no-wake")
    session = harness(name)
    assert session.prompt() == ""
    later, now = send("When you are done: café"), send("@coder look at this now")

    steered = session.use_tool()
    assert "> @coder look at this now\n" in steered
    assert "café" not in steered
    assert set(owed(coder)) == {later.id, now.id}

    assert "> When you are done: café\n" in session.stop()
    assert owed(coder) == [later.id]
    assert (session.stop(), session.errors, owed(coder)) == ("", "", [])


@pytest.mark.parametrize("successor", ["one", "another"])
def test_mail_printed_to_a_session_that_died_comes_again(fire, send, coder, successor):
    send("Do not lose me")
    assert fire("UserPromptSubmit") == ["Do not lose me"]

    assert fire("SessionStart", successor, source="resume") == ["Do not lose me"]

    assert "offered before" in fire.output
    assert fire("UserPromptSubmit", successor) == []
    assert (fire.output, len(owed(coder))) == ("", 1)
    assert fire("PostToolBatch", successor) == []
    assert owed(coder) == []


@pytest.mark.parametrize("endings", [["StopFailure"], ["UserPromptSubmit"], []])
def test_mail_that_no_model_answered_comes_to_the_next_session(fire, send, coder, endings):
    message = send("Do not lose me")
    assert fire("SessionStart") == ["Do not lose me"]
    for event in "UserPromptSubmit", *endings:
        fire(event)

    assert owed(coder) == [message.id]
    assert wait_until(lambda: fire("SessionStart", "another")) == ["Do not lose me"]
    fire("UserPromptSubmit", "another")
    assert (fire("Stop", "another"), owed(coder)) == ([], [])


@pytest.mark.parametrize("shown_at", ["UserPromptSubmit", "PostToolBatch", "Stop"])
def test_a_prompt_repeats_mail_that_the_model_has_not_answered(fire, send, coder, shown_at):
    message = send("@coder read me")
    assert fire(shown_at) == ["@coder read me"]

    assert fire("UserPromptSubmit", prompt=f"What is message {message.id}?") == ["@coder read me"]

    assert owed(coder) == [message.id]
    assert (fire("Stop"), owed(coder)) == ([], [])


def test_mail_shown_at_the_start_is_repeated_at_a_second_prompt(fire, send):
    send("Read me")
    fire("SessionStart")

    assert [fire("UserPromptSubmit") for _ in range(2)] == [[], ["Read me"]]


def test_a_cut_message_points_to_no_command_as_the_shell_has_no_key(fire, send):
    send("Long " * 2_000)

    fire("Stop")

    assert "read_message" in fire.output
    assert "compass history" not in fire.output


def test_children_and_compaction_neither_take_mail_nor_ack_it(fire, send, coder):
    send("First")
    fire("UserPromptSubmit")
    send("@coder second")

    for event in "PostToolBatch", "Stop":
        assert fire(event, agent_id="child") == []
    assert fire("SessionStart", source="compact") == []

    assert len(owed(coder)) == 2
    assert fire("PostToolBatch") == ["@coder second"]


def test_a_prompt_after_an_interrupt_gets_what_was_kept_back(fire, send):
    fire("UserPromptSubmit")
    send("Kept back")

    assert fire("UserPromptSubmit") == ["Kept back"]


def test_a_turn_that_another_session_replaced_begins_again(fire, send):
    fire("UserPromptSubmit")
    fire("SessionStart", "another")
    send("@coder still there?")

    assert fire("PostToolBatch") == ["@coder still there?"]


@pytest.mark.parametrize("events", [["Stop"], ["SessionStart", "UserPromptSubmit"]])
def test_a_reply_counts_the_hops_of_what_was_shown(fire, compass, coder, world, events):
    peer = world.agent("peer")
    channel = world.channel("pair", subscribe=[coder, peer])
    compass("hop-budget", "coder", "1")
    question = coder.post(channel, "Ready?")
    wait_until(lambda: owed(peer))
    peer.Ack(message_ids=[question.id])
    peer.post(channel, "Yes")
    wait_until(lambda: owed(coder))
    assert [text for event in events for text in fire(event)] == ["Yes"]

    reply = coder.post(channel, "Good")

    wait_until(lambda: "paused" in compass("receipts", reply.id))


def test_a_failed_turn_acks_nothing_unread(fire, send):
    send("Try me")
    fire("UserPromptSubmit")

    assert fire("StopFailure") == []

    assert wait_until(lambda: fire("UserPromptSubmit")) == ["Try me"]


def test_a_backlog_comes_in_order_and_once_with_at_most_eight_continuations(fire, send, coder):
    # Each is small on the wire, and fills a briefing once its line breaks are quoted.
    for number in range(10):
        send(f"Job {number}" + "\n" * 1_500 + ".")
    shown = []
    for _ in range(12):
        shown.append(fire("Stop")[:1])
        assert "offered before" not in fire.output

    jobs = [[f"Job {number}"] for number in range(10)]
    assert shown == [*jobs[:8], [], *jobs[8:], []]
    assert owed(coder) == []


def test_of_tools_that_end_together_one_takes_the_mail(fire, send, saved):
    send("@coder once")
    with held(saved(), "one", 0):
        assert fire("PostToolUse") == []
    assert fire("PostToolUse") == ["@coder once"]


def test_a_steer_shown_after_one_tool_is_not_acked_after_the_next(fire, send, coder):
    send("Begin")
    fire("UserPromptSubmit")
    steers = []
    # Together they are more than one fetch takes.
    for number in range(4):
        steers.append(send(f"@coder {number}\n" + "x" * 3_000).id)
        assert fire("PostToolUse")[0] == f"@coder {number}"

    assert (fire("PostToolUse"), owed(coder)) == ([], steers)
    assert (fire("Stop"), owed(coder)) == ([], [])


def test_a_long_turn_renews_its_lease(fire, monkeypatch):
    fire("UserPromptSubmit")
    renewals, begin_turn = [], Calls.begin_turn
    monkeypatch.setattr(Calls, "begin_turn", lambda *a: renewals.append(a[3]) or begin_turn(*a))
    fire("PostToolBatch")
    assert renewals == []

    monkeypatch.setattr(exchange, "_RENEW_SECONDS", 0)
    fire("PostToolBatch")
    fire("PostToolBatch", agent_id="child")

    assert renewals[0]
    assert renewals == [renewals[0]] * 2


def test_an_outage_blocks_nothing_and_loses_nothing(connected, harness, saved, send, coder, world):
    session = harness()
    send("Before")
    assert "Before" in session.prompt()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        saved(url=f"127.0.0.1:{silent.getsockname()[1]}")
        assert session.stop() == ""
        assert "not answering" in session.errors

        silent.listen()
        assert session.use_tool() == ""
        assert "not answering" in session.errors
        assert (session.use_tool(), session.errors) == ("", "")

    saved(url=world.address)
    during = send("During")
    assert re.findall("^> (.*)", session.stop(), re.MULTILINE) == ["During"]
    assert owed(coder) == [during.id]


@pytest.mark.parametrize("stdin", ["", "[]", '{"hook_event_name": "Stop"}', b"\xff"])
def test_bad_input_is_one_line_and_no_failure(compass, stdin):
    result = compass.invoke("hook", stdin=stdin)

    assert (result.exit_code, result.stdout) == (0, "")
    assert "hook_event_name and session_id" in result.stderr


@pytest.mark.parametrize("option", ["--unknown", "--connection=gone"])
def test_a_bad_command_line_does_not_block_the_agent(harness, option):
    sent = '{"hook_event_name": "Stop", "session_id": "one"}'
    result = subprocess.run(
        [*COMPASS, "hook", option], input=sent, env=harness().env, capture_output=True, text=True
    )

    assert (result.returncode, result.stdout) == (0, "")
    assert len(result.stderr.splitlines()) == 1


def test_without_a_connection_it_uses_the_variables(compass, coder, send):
    send("By hand")
    sent = '{"hook_event_name": "Stop", "session_id": "one"}'

    assert "> By hand" in compass("hook", stdin=sent, key=coder.key)


def test_with_no_mail_a_tool_call_loads_nothing_heavy(connected, harness):
    session = harness()
    session.prompt()
    session.env["PYTHONPROFILEIMPORTTIME"] = "1"

    session.use_tool()

    loaded = set(re.findall(r"\| +(\S+)$", session.errors, re.MULTILINE))
    assert "grpc" in loaded
    assert not loaded & {"click", "compass_client", "google.protobuf", "platformdirs"}
    assert FetchRequest.FromString(FETCH_NOW) == FetchRequest(
        max_messages=40, max_bytes=DEFAULT_BUDGET
    )


def standby_of(folder):
    """Its process, once it takes calls."""

    def find():
        ending = ["compass_cli.coding.standby", folder]
        running = psutil.process_iter(["cmdline"])
        found = [each for each in running if (each.info["cmdline"] or [])[-2:] == ending]
        # Any but the first leaves at once.
        return len(found) == 1 and Path(folder, "standby.socket").exists() and found[0]

    return wait_until(find)


def test_a_standby_answers_later_hooks_and_none_depends_on_it(
    compass, connected, harness, saved, send, coder
):
    session = harness()
    session.prompt()
    session.use_tool()
    standby = standby_of(saved().folder)
    session.env["PYTHONPROFILEIMPORTTIME"] = "1"

    def steered_through_standby(text):
        send(f"@coder {text}")
        assert text in session.use_tool()
        return " grpc\n" not in session.errors

    wait_until(lambda: steered_through_standby("first"))
    assert Path(saved().folder, "standby.socket").stat().st_mode & 0o077 == 0
    with frozen([standby]):
        assert not steered_through_standby("second")
    # Once the rival that this call started has left, or that would take its place.
    standby_of(saved().folder).kill()
    assert not steered_through_standby("third")
    wait_until(lambda: session.use_tool() == "" and " grpc\n" not in session.errors)
    assert owed(coder) == []

    successor = standby_of(saved().folder)
    compass("connect", "claude-code", "--undo")
    wait_until(lambda: not successor.is_running() or successor.status() == psutil.STATUS_ZOMBIE)


def test_the_certificate_that_connect_trusted_is_trusted_by_the_hook(compass, own_fleet, harness):
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{request} {files}".split(), check=True, capture_output=True)
    api = own_fleet.start_api(
        tls_cert_file=Path.cwd() / "cert.pem", tls_key_file=Path.cwd() / "key.pem"
    )
    with own_fleet.database.transaction(None) as conn:
        key = workspaces.bootstrap(conn, "main", "ann")
    compass.env |= {"COMPASS_URL": api.address, "COMPASS_KEY": key}
    compass.env["COMPASS_TLS_CA_FILE"] = "cert.pem"
    compass("agent", "create", "coder")
    compass("connect", "claude-code", "--as", "coder")
    session = harness()

    assert (session.prompt(), session.errors) == ("", "")
    assert "working" in compass("roster")


def test_two_hooked_agents_that_steer_each_other_in_one_turn_trip_the_breaker(compass, world):
    pair = [world.agent("ping"), world.agent("pong")]
    channel = world.channel("pair", pair)
    compass("hop-budget", "pong", "3")

    def fire(agent, event):
        sent = json.dumps({"hook_event_name": event, "session_id": "one"})
        return compass("hook", stdin=sent, key=agent.key)

    for agent in pair:
        fire(agent, "UserPromptSubmit")
    world.admin.post(channel, "@ping go")
    for speaker, other in (pair, pair[::-1]) * 2:
        routed(world)
        assert "Steer from" in fire(speaker, "PostToolUse")
        last = speaker.post(channel, f"@{other.handle} and you?")
    routed(world)

    assert [(each.message_id, each.hops) for each in world.admin.ListPausedPosts().posts] == [
        (last.id, 4)
    ]
    assert fire(pair[0], "PostToolUse") == ""


def test_a_cancelled_turn_is_told_after_each_tool_until_it_stops(world, coder, fire, send):
    assert FetchRequest.FromString(TURN_ID_FIELD + coder.id.encode()).turn_id == coder.id
    message = send("work")
    assert fire("UserPromptSubmit") == ["work"]

    world.admin.CancelTurn(agent_handle="coder")

    for fields in {}, {"agent_id": "a-subagent"}, {}:
        fire("PostToolBatch", **fields)
        assert f"@{world.admin.handle} (a person who directs you) has cancelled" in fire.output
    fire("Stop")
    assert [each.message_id for each in world.admin.ListParked().messages] == [message.id]
    send("next")
    assert fire("UserPromptSubmit") == ["next"]
    assert fire("PostToolBatch") == []
    assert fire.output == ""


@pytest.mark.parametrize("events", [["PostToolBatch", "Stop"], ["PostToolUse", "Stop"], ["Stop"]])
def test_the_mail_of_a_stopped_turn_comes_again_on_resume(world, coder, fire, send, events):
    send("work")
    assert fire("UserPromptSubmit") == ["work"]

    world.admin.StopAgents(agent_handle="coder")
    for event in events:
        fire(event)
    world.admin.SetAgentPaused(agent_handle="coder")

    assert fire("UserPromptSubmit") == ["work"]
