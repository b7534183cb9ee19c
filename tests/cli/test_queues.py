"""Queues from the command line."""

import re

import pytest

from tests.delivery.helpers import routed


@pytest.mark.slow
def test_a_queue_shows_its_depth_and_any_program_works_it_off(compass, world):
    world.agent("w1")
    compass("channel", "create", "jobs", "--queue")
    posted = compass.invoke("post", "jobs", "ask @w1")
    routed(world)

    assert "@w1 steered nobody. A job" in posted.stderr
    assert re.search(r"jobs +1 +\d+s +0 +0 +0 +0", compass("queues"))
    assert "queue (1 waiting, oldest" in compass("channel", "list")
    assert "waits for a worker" in compass("receipts", "jobs")

    compass("subscribe", "jobs", "w1")
    compass.spawn("run", "--as", "w1", "--reply", "--", "echo", "done")

    assert compass("request", "#jobs", "another") == "done\n"
    assert compass.json("queues", "jobs")[0]["workers"] == 1


def test_a_channel_that_is_no_queue_is_named_as_the_cause(compass):
    compass("channel", "create", "plain")

    for command in ("queues", "plain"), ("request", "#plain", "hello"):
        status, _, error = compass.main(*command)
        assert (status, "queue" in error) == (1, True)
