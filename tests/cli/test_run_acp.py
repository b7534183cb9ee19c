"""`compass run --acp` with a scripted agent. `tests/clients` has the real ones."""

import signal
import sys
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

AGENT = sys.executable, str(Path(__file__).with_name("acp_agent.py"))


@pytest.fixture
def scout(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return world.agent("scout")


@pytest.fixture
def start(compass, scout):
    def start(*options):
        return compass.spawn("run", "--as", "scout", "--acp", "--reply", *options, "--", *AGENT)

    return start


@pytest.fixture
def answer_to(world, scout):
    def answer_to(text, meanwhile=None):
        message = world.admin.post(scout.home_channel_id, text)
        if meanwhile:
            meanwhile()

        def replies():
            history = world.admin.ListMessages(channel_id=scout.home_channel_id).messages
            return [
                each.blocks[0].text for each in history if each.reply_to_message_id == message.id
            ]

        return wait_until(replies, timeout=30)[0]

    return answer_to


def test_one_session_serves_until_its_agent_dies_and_that_loses_no_mail(start, answer_to):
    start()

    answers = [answer_to(text) for text in ("a", "b", "crash", "c")]

    assert answers == ["a 1", "b 2", "crash 1", "c 2"]


@pytest.mark.parametrize(
    ("given", "taken", "prompts"),
    [({"chosen_option_ids": ["1"]}, "yes", 2), ({"custom_text": "Yes"}, "no", 3)],
)
def test_the_owner_decides_and_only_words_are_passed_on(
    world, start, answer_to, given, taken, prompts
):
    def decide():
        (asking,) = wait_until(lambda: world.admin.ListAsks().messages, timeout=30)
        assert asking.blocks[0].ask.human_approval
        answers = [{"question_id": "1", **given}]
        world.admin.RespondToAsk(ask_id=asking.blocks[0].ask.ask_id, answers=answers)

    start()

    assert answer_to("ask", decide) == taken
    assert answer_to("next") == f"next {prompts}"


def test_no_answer_means_no_and_the_ask_is_withdrawn(world, start, answer_to):
    start("--ask-timeout", "1s")

    assert answer_to("ask") == "no"
    assert not world.admin.ListAsks().messages


@pytest.mark.parametrize("ending", ["cancel", "stop", "Ctrl-C"])
def test_an_ask_does_not_outlive_its_prompt(world, compass, start, ending):
    run = start()
    compass("post", "@scout", "ask")
    wait_until(lambda: world.admin.ListAsks().messages, timeout=30)

    run.send_signal(signal.SIGINT) if ending == "Ctrl-C" else compass(ending, "scout")

    wait_until(lambda: not world.admin.ListAsks().messages, timeout=30)


def test_a_cancel_and_a_refusal_park_the_mail_and_keep_the_session(compass, start, answer_to):
    start()
    compass("post", "@scout", "hang")
    wait_until(Path("hanging").exists, timeout=30)

    compass("cancel", "scout")
    compass("post", "@scout", "refuse")

    assert answer_to("next") == "next 3"
    reasons = sorted(each["reason"].split()[0] for each in compass.json("parked", "list"))
    assert reasons == ["Cancelled", "The"]


@pytest.mark.parametrize(("order", "cause"), [("ramble", "out of tokens"), ("loop", "model calls")])
def test_an_answer_that_was_cut_off_fails_its_request(world, scout, compass, start, order, cause):
    start()

    asking = compass.spawn("request", "scout", order, "--timeout", "30s")

    assert asking.wait(30) != 0
    (parked,) = compass.json("parked", "list")
    assert cause in parked["reason"]


def test_a_program_that_does_not_speak_it_is_named_and_takes_no_mail(compass, scout):
    compass("post", "@scout", "kept")

    run = compass.spawn("run", "--as", "scout", "--acp", "--", "true")

    assert run.wait(30) == 1
    assert "speaks ACP" in run.stderr.read()
    assert [each.redelivered for each in scout.fetch().deliveries] == [False]
