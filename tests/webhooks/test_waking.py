"""From a post to a call, through real services. Every webhook is a server of the test's own."""

import re
import shlex
import socket
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook, WebhookVerificationError

from compass.v1 import webhook_pb2 as pb
from compass_cli.stack.ports import free_port, is_listening
from compass_core.broker.broker import WAKE_QUEUE, Broker
from compass_core.broker.redis_keys import RedisKeys
from compass_sweeper.duties import Duties
from tests.cli.test_documented_examples import first_example
from tests.delivery.helpers import routed
from tests.support.errors import refused
from tests.support.fleet import Fleet
from tests.support.waiting import wait_until
from tests.webhooks.endpoint import answer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fleet(servers, tmp_path_factory):
    """Not the shared one, whose tests set webhooks that are not meant to be called."""
    settings = {
        "redis_prefix": "wake-ups",
        "log_level": "DEBUG",
        "sweep_interval_seconds": 0.1,
        "webhook_retry_seconds": 0.1,
        "webhook_timeout_seconds": 60,
        "webhook_allowed_networks": "127.0.0.1",
    }
    with closing(Fleet(servers, servers.redis, tmp_path_factory.mktemp("f"), **settings)) as fleet:
        fleet.waker = None
        fleet._start(["api", "worker", "sweeper", "waker"], {})
        yield fleet


@pytest.fixture
def world(fleet, endpoint):
    yield fleet.world()
    # Before the endpoint gives up its port.
    with fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("DELETE FROM webhooks")


def sleeper(world, url, handle="scout"):
    agent = world.agent(handle)
    agent.secret = world.admin.SetWebhook(agent_handle=handle, url=url).secret
    return agent


def webhook_of(agent):
    return agent.owner.ListWebhooks(agent_handle=agent.handle).webhooks[0]


def sweep_a_few_times(fleet):
    def sweeps():
        return fleet.sweeper.metric("compass_sweeper_duty_seconds_count", duty="request_wake_ups")

    enough = sweeps() + 4
    wait_until(lambda: sweeps() >= enough)


def test_the_call_is_signed_and_holds_no_text_and_no_log_holds_a_secret(fleet, world, endpoint):
    scout = sleeper(world, f"{endpoint.origin}/hush-path")
    accepted = fleet.waker.metric("compass_wake_attempts_total", outcome="accepted")

    world.admin.post(scout.home_channel_id, "confidential")

    (request,) = endpoint.wait_for(1)
    event = Webhook(scout.secret).verify(request.body, request.headers)
    assert event == {
        "type": "agent.wake",
        "timestamp": event["timestamp"],
        "data": {
            "workspace": world.slug,
            "agent_account_id": scout.id,
            "agent_handle": "scout",
            "owner_handle": world.admin.handle,
        },
    }
    assert "confidential" not in repr(request)
    with pytest.raises(WebhookVerificationError):
        Webhook(sleeper(world, endpoint.origin, "other").secret).verify(
            request.body, request.headers
        )
    wait_until(lambda: webhook_of(scout).last_attempt.http_status == 204)
    assert fleet.waker.metric("compass_wake_attempts_total", outcome="accepted") > accepted
    shown = "".join(service.log() for service in fleet.services) + str(webhook_of(scout))
    assert f"waking agent {scout.id}, attempt 1: accepted" in shown
    assert "hush-path" not in shown
    assert scout.secret.removeprefix("whsec_") not in shown


def test_calls_go_on_while_the_agent_is_away_and_only_then(fleet, world, endpoint, listen):
    scout = sleeper(world, endpoint.origin)
    endpoint.answer = answer(500)
    listener = listen(scout)
    world.admin.post(scout.home_channel_id, "hello")
    sweep_a_few_times(fleet)
    assert endpoint.connections == 0

    listener.detach(scout)

    assert len({request.headers["webhook-id"] for request in endpoint.wait_for(3)}) == 1
    assert webhook_of(scout).last_attempt.outcome == pb.WAKE_OUTCOME_REJECTED


def test_silent_endpoints_hold_up_neither_routing_nor_another_call(world, endpoint, listen):
    # It takes connections into its backlog, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        stuck = [sleeper(world, url, f"stuck-{n}") for n in range(12)]
        scout, awake = sleeper(world, endpoint.origin), world.agent("awake")
        world.admin.post(world.channel("all", subscribe=stuck), "hello")
        wait_until(lambda: all(webhook_of(each).attempts for each in stuck))

        listener = listen(awake)
        world.admin.post(world.channel("rest", subscribe=[scout, awake]), "still flowing")

        endpoint.wait_for(1)
        assert listener.batch(awake).texts == ["still flowing"]
        assert not any(webhook_of(each).HasField("last_attempt") for each in stuck)
        for each in stuck:
            world.admin.DeleteWebhook(agent_handle=each.handle)


def test_one_workspaces_silent_endpoints_leave_tasks_for_another(fleet, world, endpoint):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        closing(Broker(fleet.settings)) as broker,
    ):
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        stuck = [sleeper(world, url, f"stuck-{n}") for n in range(33)]
        fleet.sweeper.kill()
        world.admin.post(world.channel("all", subscribe=stuck), "hello")
        other = fleet.world()
        scout = sleeper(other, endpoint.origin)
        other.admin.post(scout.home_channel_id, "hello")
        routed(world)
        routed(other)

        # A task for each, as the sweeper would queue for twenty times as many.
        for agent in (*stuck, scout):
            broker.request_wake_ups(agent.world.id, [agent.id])

        endpoint.wait_for(1)
        assert sum(each.attempts for each in world.admin.ListWebhooks().webhooks) == 16
        for each in stuck:
            world.admin.DeleteWebhook(agent_handle=each.handle)
    fleet.sweeper.start()


@pytest.fixture
def without_waker(fleet):
    fleet.waker.kill()
    yield
    fleet.waker.kill()
    fleet.waker.start()


@pytest.mark.usefixtures("without_waker")
def test_a_task_that_is_queued_just_as_the_next_sweep_looks_is_not_queued_again(
    fleet, world, endpoint
):
    world.admin.post(sleeper(world, endpoint.origin).home_channel_id, "hello")
    routed(world)
    settings = fleet.settings.model_copy(update={"redis_prefix": "slow-to-queue"})
    looked_again, queuing = threading.Event(), []

    class SlowToQueue(Broker):
        def request_wake_ups(self, *task):
            queuing.append(threading.current_thread())
            looked_again.wait(60)
            super().request_wake_ups(*task)

        def wake_queue_is_empty(self):
            is_empty = super().wake_queue_is_empty()
            if queuing:
                looked_again.set()
                queuing[0].join()
            return is_empty

    with closing(SlowToQueue(settings)) as broker:
        duties = Duties(settings, fleet.database, broker)
        duties.request_wake_ups()
        wait_until(lambda: queuing)
        duties.request_wake_ups()

        assert broker.queue_depths()[WAKE_QUEUE] == 1


@pytest.mark.usefixtures("without_waker")
def test_a_lost_task_is_made_up_for_and_a_default_waker_refuses_loopback(fleet, world, endpoint):
    scout = sleeper(world, endpoint.named_origin)
    redis, queue = fleet.redis.client(), RedisKeys("wake-ups").queues + WAKE_QUEUE
    # The waker may not have worked off the tasks of an earlier test.
    redis.delete(queue)
    world.admin.post(scout.home_channel_id, "hello")
    wait_until(lambda: redis.llen(queue))
    sweep_a_few_times(fleet)
    assert redis.llen(queue) == 1

    redis.delete(queue)
    (default,) = fleet._start(["waker"], {"webhook_allowed_networks": ""})
    wait_until(lambda: webhook_of(scout).last_attempt.outcome == pb.WAKE_OUTCOME_FORBIDDEN)
    assert default.metric("compass_wake_attempts_total", outcome="forbidden") >= 1
    assert endpoint.connections == 0

    default.kill()
    fleet.waker.start()
    world.admin.SetWebhook(agent_handle="scout", url=endpoint.named_origin)
    endpoint.wait_for(1)


def test_retiring_an_agent_forgets_its_webhook(fleet, world, endpoint):
    sleeper(world, endpoint.origin)

    world.admin.RetireAgent(agent_handle="scout")

    assert not world.admin.ListWebhooks().webhooks
    with fleet.owner_engine.connect() as conn:
        wait_until(lambda: conn.scalar(sa.text("SELECT count(*) = 0 FROM webhooks")))


def test_only_the_owner_manages_a_webhook(world, endpoint):
    member = world.user()
    theirs = [world.agent(f"theirs-{n}", owner=member) for n in range(3)]
    for agent in theirs:
        member.SetWebhook(agent_handle=agent.handle, url=endpoint.origin)

    first = member.ListWebhooks(page_size=2)
    rest = member.ListWebhooks(page_size=2, page_token=first.next_page_token)
    assert [each.agent_account_id for each in (*first.webhooks, *rest.webhooks)] == [
        agent.id for agent in theirs
    ]
    assert not world.admin.ListWebhooks().webhooks
    with refused("NOT_FOUND"):
        world.admin.DeleteWebhook(agent_handle=theirs[0].ref)
    with refused("PERMISSION_DENIED"):
        theirs[0].SetWebhook(agent_handle=theirs[0].handle, url=endpoint.origin)


def test_the_commands_set_list_and_delete(world, endpoint, compass):
    scout = world.agent("scout")
    endpoint.answer = answer(404)
    assert (
        compass("webhook", "set", "@Scout", "-", stdin=f"{endpoint.origin}/hush\n")[:6] == "whsec_"
    )
    assert compass("webhook").split()[-4:] == ["scout", endpoint.origin, "ready", "none"]

    world.admin.post(scout.home_channel_id, "hello")
    wait_until(lambda: re.search("so far, next at .* HTTP 404", compass("webhook", "list")))
    compass("pause", "scout")
    (listed,) = compass.json("webhook", "list", "scout")
    assert (listed["active"], listed["last_attempt"]["http_status"]) == (False, 404)

    assert compass("webhook", "delete", "scout") == "Deleted the webhook of @scout.\n"
    assert compass("webhook", "delete", "scout") == "@scout has no webhook.\n"


def test_the_receiver_of_the_page_is_woken_and_answers(compass):
    port = free_port()
    script = first_example("agents/wake-ups.md", "sh").replace("8099", str(port))
    *setup, post = map(shlex.split, re.findall(r"compass ([^)\n]*)", script))
    _, key, secret = [compass(*arguments).strip() for arguments in setup]
    compass.spawn(
        program=("-c", first_example("agents/wake-ups.md", "python")),
        WEBHOOK_SECRET=secret,
        COMPASS_KEY=key,
        PORT=str(port),
    )
    wait_until(lambda: is_listening(port), timeout=30)

    compass(*post)

    wait_until(lambda: "Awake for: Map the repository" in compass("history", "@scout"), timeout=30)
