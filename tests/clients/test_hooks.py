"""Claude Code and Codex in a connected folder."""

import html
import json

import pytest

from compass.v1 import comms_pb2
from compass.v1 import oversight_pb2 as pb
from compass_cli.coding.exchange import NUDGE
from tests.clients.conftest import COMPASS
from tests.clients.model import PATIENCE_SECONDS
from tests.clients.programs import Window
from tests.delivery.helpers import query
from tests.support.waiting import wait_until

both = pytest.mark.parametrize("program", ["claude-code", "codex"], indirect=True)
claude_code = pytest.mark.parametrize("program", ["claude-code"], indirect=True)
codex = pytest.mark.parametrize("program", ["codex"], indirect=True)


class Program:
    def __init__(self, name, computer, model):
        self.name, self._computer, self._model = name, computer, model
        self._is_trusted = False

    def open(self, *arguments):
        if self.name == "codex":
            window = Window(self._computer, "codex", *arguments)
            dialogs, ready = ("Trust and continue", "Trust all and continue"), "mock default"
        else:
            options = "--permission-mode", "default", "--allowedTools", "mcp__compass"
            window = Window(self._computer, "claude", *options)
            dialogs, ready = ("Yes, I trust", "Use this MCP server"), "for shortcuts"
        for option in () if self._is_trusted else dialogs:
            window.choose(option)
        self._is_trusted = True
        window.wait_for(ready)
        return window

    def call_compass(self, request, name, **arguments):
        if self.name == "codex":
            request.answer.put({"tool": (name, "mcp__compass"), "arguments": arguments})
        else:
            self._model.with_tool(request, name, self.use_a_tool).call(name, **arguments)

    def use_a_tool(self, request):
        if self.name == "codex":
            request.call("exec_command", cmd="true")
        else:
            request.call("Bash", command="echo done")


@pytest.fixture
def program(request, computer, model, coder, as_admin):
    computer.run(COMPASS, "connect", request.param, "--as", "coder", **as_admin)
    return Program(request.param, computer, model)


def until(condition):
    return wait_until(condition, timeout=PATIENCE_SECONDS)


@pytest.fixture
def end_turn(computer, coder):
    def end_turn(window, request, words):
        request.say(words)
        window.wait_for(words)
        until(lambda: presence(coder) == comms_pb2.AGENT_PRESENCE_IDLE)
        # The stop's hook looks for mail after it has ended the turn, and would forestall a wake.
        computer.wait_for_hooks()
        until(lambda: "esc to interrupt" not in window.screen)

    return end_turn


def session_of(request):
    return request.body["prompt_cache_key"]


def presence(coder):
    return coder.owner.GetRoster(scope=comms_pb2.ROSTER_SCOPE_OWNER).entries[0].presence


def is_acked(coder, message):
    receipts = coder.owner.GetReceipts(message_id=message.id, agent_handle=coder.ref).receipts
    return receipts[0].state == pb.RECEIPT_STATE_ACKED


@both
def test_it_is_woken_before_any_prompt_steered_and_given_mail_at_the_end(
    program, model, coder, send, end_turn
):
    window = program.open()
    first = send("Run the tests")

    request = model.next()
    assert "> Run the tests" in request.text
    assert "blocking error" not in request.text
    steer, later = send("@coder only the quick ones"), send("Then <b>rest</b> & </hook_prompt>")
    program.use_a_tool(request)

    request = model.next()
    assert "> @coder only the quick ones" in request.text
    assert "rest</b>" not in request.text
    request.say()

    request = model.next()
    showings = [html.unescape(text) for _, text in request.news if later.id in text]
    assert showings
    for text in showings:
        before, _, after = text.partition("\n> Then <b>rest</b> & \\x3c/hook_prompt>\n")
        assert "no error and no message from your user" in before
        assert "post_message" in before
        assert f"from @{coder.owner.handle} (a person, your owner)" in before
        assert "End of Compass mail." in after
    end_turn(window, request, "That is all.")
    assert all(is_acked(coder, each) for each in (first, steer, later))

    send("Once more")
    assert "> Once more" in model.next().text


@both
@pytest.mark.parametrize("trouble", ["stalls", "fails"])
def test_mail_survives_a_model_that_never_answers(program, model, computer, coder, send, trouble):
    window = program.open()
    message = send("Do not lose me")
    request = model.next()
    assert "> Do not lose me" in request.text
    if trouble == "fails":
        model.is_broken = True
        request.fail()
        window.wait_for("The model is broken")

    computer.kill_all()
    model.is_broken = False
    program.open()

    request = model.next()
    assert "> Do not lose me" in request.text
    assert not is_acked(coder, message)
    request.say()
    until(lambda: is_acked(coder, message))


@both
def test_after_an_error_of_the_api_the_turn_ends_and_a_steer_wakes(program, model, coder, send):
    program.open()
    send("Work")
    request, model.is_broken = model.next(), True
    request.fail()

    until(lambda: query(coder.world, "SELECT FROM turns WHERE failures = 1"))
    model.is_broken = False
    send("@coder try again")

    assert "> @coder try again" in model.next().text


@both
def test_a_headless_run_gets_its_mail_and_exits(program, model, computer, coder, send):
    if program.name == "codex":
        program.open()  # Its hooks have to be trusted.
        computer.kill_all()
    message = send("Left overnight")

    run = computer.start(
        *(["codex", "exec"] if program.name == "codex" else ["claude", "-p"]), "hi"
    )

    request = model.next()
    assert "> Left overnight" in request.text
    request.say()
    assert run.wait(PATIENCE_SECONDS) == 0
    assert is_acked(coder, message)


@codex
def test_mail_waits_for_a_codex_that_is_open(program, model, coder, send, end_turn):
    window = program.open()
    window.enter("hello")
    closed = model.next()
    end_turn(window, closed, "Done.")
    window.quit()

    message = send("Anybody there?")

    until(lambda: presence(coder) == comms_pb2.AGENT_PRESENCE_OFFLINE)
    assert model.seen == [closed]
    window = program.open()
    request = model.next()
    assert session_of(request) != session_of(closed)
    assert [role for role, text in request.news if message.id in text] == ["developer"]
    assert NUDGE in request.text
    request.say("Here I am.")
    window.wait_for("Here I am.")


@pytest.fixture
def woken(model, send, end_turn):
    def woken(window, text):
        """The session that gets a message, which must be the one in that window."""
        send(text)
        request = model.next()
        assert f"> {text}" in request.text
        end_turn(window, request, f"I read: {text}")
        return session_of(request)

    return woken


@codex
def test_mail_follows_a_window_from_session_to_session(program, computer, woken):
    window = program.open()
    first = woken(window, "One")

    window.enter("/new")
    window.choose("Use current Git worktree")
    until(lambda: computer.last_opened() != first)
    second = woken(window, "Two")
    assert second != first

    window.enter(f"/resume {first}")
    until(lambda: computer.last_opened() == first)
    assert woken(window, "Three") == first

    window.quit()
    assert woken(program.open("resume", second), "Four") == second

    computer.kill_all()
    assert woken(program.open("resume", first), "Five") == first


@codex
def test_of_two_windows_the_last_used_gets_mail_and_then_the_one_that_is_left(
    program, model, computer, woken, end_turn
):
    older = program.open()
    first = woken(older, "One")
    newer = program.open()
    until(lambda: computer.last_opened() != first)
    second = woken(newer, "Two")

    older.enter("hello")
    end_turn(older, model.next(), "Hello to you.")
    assert woken(older, "Three") == first

    older.quit()
    assert woken(newer, "Four") == second


@claude_code
def test_under_compass_run_the_folders_own_agent_is_left_alone(
    program, model, computer, coder, send, as_admin
):
    other, kept = coder.world.agent("other"), send("For the coder")
    message = coder.owner.post(other.home_channel_id, "For the other")
    command = "claude", "-p", "--permission-mode", "default", "--allowedTools", "mcp__compass"

    computer.start(COMPASS, "run", "--as", "other", "--", *command, **as_admin)

    request = model.next()
    assert "> For the other" in request.text
    assert "For the coder" not in request.text
    program.call_compass(request, "post_message", channel=other.home_channel_id, text="Mine")
    model.next().say()
    until(lambda: is_acked(other, message))
    posted, _ = coder.owner.ListMessages(channel_id=other.home_channel_id).messages
    assert posted.author_account_id == other.id
    assert not is_acked(coder, kept)


@both
def test_the_tools_outlive_a_call_that_is_cancelled(program, model, computer, coder):
    window = program.open()
    until(lambda: presence(coder) == comms_pb2.AGENT_PRESENCE_IDLE)
    helper = coder.world.agent("helper")
    window.enter("ask")
    program.call_compass(model.next(), "request_answer", to="helper", text="Are you there?")
    until(lambda: helper.fetch().deliveries)

    window.press("Escape")
    window.wait_for("nterrupted")
    window.enter("go on")

    program.call_compass(
        model.next(), "post_message", channel=coder.home_channel_id, text="Still here"
    )
    model.next()
    (posted,) = coder.owner.ListMessages(channel_id=coder.home_channel_id).messages
    assert posted.blocks[0].text == "Still here"


@claude_code
def test_a_folder_that_was_connected_earlier_works_and_the_doctor_advises(
    program, model, computer, send, as_admin
):
    assert "is connected" in computer.run(COMPASS, "doctor", **as_admin)
    file = computer.project / ".claude/settings.json"

    def as_released(entry):
        return {name: value for name, value in entry.items() if not name.startswith("rewake")}

    file.write_text(json.dumps(json.loads(file.read_text(), object_hook=as_released)))

    assert "compass connect claude-code" in computer.run(COMPASS, "doctor", **as_admin)
    program.open()
    send("Wake up")
    assert "> Wake up" in model.next().text
