"""`compass listen`, as a process."""

import json
import signal

import pytest

from tests.support.waiting import wait_until


@pytest.fixture
def scout(world):
    return world.agent("scout")


def listening(compass, *arguments, **env):
    child = compass.spawn("listen", *arguments, **env)
    assert child.stderr.readline().startswith("Listening as @scout")
    return child


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_it_prints_and_acks_until_it_is_stopped(compass, scout, number, status):
    child = listening(compass, "--as", "scout", "--json")
    compass("post", "@scout", "@scout hello")
    line = json.loads(child.stdout.readline())

    child.send_signal(number)
    _, error = child.communicate()

    assert (line["text"], line["steer"], line["channel_name"]) == ("@scout hello", True, "scout")
    assert (child.returncode, error.strip()) == (status, "")
    assert not scout.fetch().deliveries
    assert len(compass.json("key", "list", "scout")) == 1, "the temporary key is revoked"


def test_a_count_acks_only_what_was_printed(compass, scout):
    for text in ("one", "two"):
        compass("post", "scout", text)
    wait_until(lambda: len(scout.fetch().deliveries) == 2)

    assert compass("listen", "-n", "1", key=scout.key).splitlines()[1:] == ["  one"]
    assert [each.message.blocks[0].text for each in scout.fetch().deliveries] == ["two"]


def test_a_closed_pipe_ends_it_quietly_and_acks_nothing(compass, scout):
    child = listening(compass, COMPASS_KEY=scout.key)
    child.stdout.close()

    compass("post", "scout", "unseen")

    assert child.stderr.read() == ""
    assert len(scout.fetch().deliveries) == 1


def test_it_says_once_that_it_was_displaced(compass, scout):
    first = listening(compass, COMPASS_KEY=scout.key)

    listening(compass, COMPASS_KEY=scout.key)

    (line,) = first.stderr.read().splitlines()
    assert line.startswith("Error: ")
    assert first.wait() == 1
