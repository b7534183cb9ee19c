"""`compass run --acp` with the agents that speak that protocol."""

import pytest

from tests.clients.conftest import COMPASS
from tests.clients.model import INPUT_TOKENS, OUTPUT_TOKENS, PATIENCE_SECONDS
from tests.clients.test_hooks import is_acked, until

# Each one's command, and its tool for the shell.
AGENTS = {
    "claude": (["claude-agent-acp"], "Bash"),
    "gemini": (["gemini", "--acp"], "run_shell_command"),
    "opencode": (["opencode", "acp"], "bash"),
}


@pytest.fixture(params=AGENTS)
def agent(request, computer):
    computer.write(".claude/settings.json", '{"permissions": {"defaultMode": "default"}}')
    return AGENTS[request.param]


def test_it_is_prompted_steered_permitted_and_metered(
    agent, computer, model, coder, send, as_admin
):
    (command, shell), owner = agent, coder.owner
    (computer.project / "secret.txt").write_text("swordfish")
    computer.start(COMPASS, "run", "--as", "coder", "--acp", "--", *command, **as_admin)
    message = send("Make a file, and see @secret.txt")

    request = model.next()
    assert "> Make a file" in request.text
    assert "swordfish" not in str(request.body)
    request = model.with_tool(request, "post_message", lambda each: each.call(shell, command="ls"))
    steer = send("@coder call it made")
    request.call("post_message", channel=coder.home_channel_id, text="On it", replyTo=message.id)

    request = model.next()
    assert "@coder call it made" in request.text
    request.call(shell, command="touch made", description="Make it")
    (asking,) = until(lambda: owner.ListAsks().messages)
    (question,) = asking.blocks[0].ask.questions
    assert "touch made" in question.question
    assert not (computer.project / "made").exists()
    once = next(each.id for each in question.options if "allow once" in each.label)
    answer = {"question_id": question.question_id, "chosen_option_ids": [once]}
    owner.RespondToAsk(ask_id=asking.blocks[0].ask.ask_id, answers=[answer])

    request = model.next()
    assert (computer.project / "made").exists()
    assert not is_acked(coder, message)
    request.say()
    until(lambda: is_acked(coder, message) and is_acked(coder, steer))
    first = owner.GetUsage().total
    assert first.input_tokens >= INPUT_TOKENS
    assert first.output_tokens >= OUTPUT_TOKENS

    message = send("And now?")
    request = model.next()
    assert "> And now?" in request.text
    assert "Make a file" in str(request.history)
    request.say()
    until(lambda: is_acked(coder, message))
    total = owner.GetUsage().total
    assert total.input_tokens - first.input_tokens == INPUT_TOKENS


def test_a_steer_interrupts_it(agent, computer, model, coder, send, as_admin):
    options = "--as", "coder", "--acp", "--interrupt"
    computer.start(COMPASS, "run", *options, "--", *agent[0], **as_admin)
    message = send("Think for ever")
    model.next()

    steer = send("@coder stop that")

    request = model.next()
    assert "@coder stop that" in request.text
    request.say()
    until(lambda: is_acked(coder, message) and is_acked(coder, steer))


def test_an_agent_that_is_not_signed_in_is_named(computer, coder, as_admin):
    computer.write(".gemini/settings.json", "{}")
    del computer.env["GEMINI_API_KEY"], computer.env["GOOGLE_GEMINI_BASE_URL"]

    run = computer.start(COMPASS, "run", "--as", "coder", "--acp", "gemini", "--acp", **as_admin)

    assert run.wait(PATIENCE_SECONDS) == 1
