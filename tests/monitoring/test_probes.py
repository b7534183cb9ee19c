import asyncio
import signal
import threading
from contextlib import closing

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from compass_cli.common.scraping import get
from compass_cli.stack.redis import Redis
from compass_core.observe.health import Health
from tests.mcp.support import web_node
from tests.support.faults import reconnected_under, slow_or_failing
from tests.support.fleet import Fleet
from tests.support.waiting import wait_until
from tests.support.world import connect

pytestmark = pytest.mark.slow

OK = (200, "ok\n")


@pytest.fixture(scope="module")
def probed(servers, tmp_path_factory):
    """A fleet that each test leaves as it found it."""
    folder = tmp_path_factory.mktemp("probed")
    redis = Redis(folder / "redis", folder, servers.reaper)
    redis.start()
    settings = {"hung_after_seconds": 2, "sweep_interval_seconds": 0.1}
    with closing(Fleet(servers, redis, folder, **settings)) as fleet:
        fleet.start_all()
        fleet.web = web_node(fleet.api.address, folder, servers)
        fleet.services.append(fleet.web)
        fleet.web.start()
        yield fleet
    redis.kill()


def answers(service, path, expected):
    __tracebackhide__ = True
    expected = expected if expected is OK else (503, f"{expected}\n")
    wait_until(lambda: get(service.metrics_port, path) == expected, timeout=20)


def grpc_status(api):
    with connect(api.address) as channel:
        stub = health_pb2_grpc.HealthStub(channel)
        (status,) = {
            stub.Check(health_pb2.HealthCheckRequest(service=name)).status
            for name in ("", "compass.v1.CommsService")
        }
    return health_pb2.HealthCheckResponse.ServingStatus.Name(status)


def refusing_connections(servers, fleet):
    return reconnected_under(servers, fleet, "ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true")


def test_a_mistyped_probe_fails(probed):
    assert get(probed.api.metrics_port, "/health")[0] == 404


def test_without_postgresql_all_are_live_and_none_is_ready(servers, probed):
    with refusing_connections(servers, probed):
        for service in probed.api, probed.worker, probed.sweeper:
            answers(service, "/readyz", "PostgreSQL does not answer")
        answers(probed.web, "/readyz", "the API does not answer")
        for service in probed.services:
            answers(service, "/healthz", OK)
        assert grpc_status(probed.api) == "NOT_SERVING"
        # Withdrawn, rather than left at its last and reassuring value.
        assert "compass_oldest_unrouted_seconds" not in probed.sweeper.scrape()

    for service in probed.services:
        answers(service, "/readyz", OK)
    assert grpc_status(probed.api) == "SERVING"


def test_a_stuck_task_and_a_stuck_duty_are_not_live(probed):
    world = probed.world()
    channel = world.channel("news")
    stopped = psutil.Process(probed.worker.pid).children()

    # A duty would give up waiting for a lock, so this one sleeps.
    with slow_or_failing(probed, "DELETE", "api_nodes"):
        for child in stopped:
            child.send_signal(signal.SIGSTOP)
        try:
            world.admin.post(channel, "hello")
            answers(probed.sweeper, "/healthz", "a duty is hung")
            answers(probed.worker, "/healthz", "a task is hung")
        finally:
            for child in stopped:
                child.send_signal(signal.SIGCONT)

    answers(probed.sweeper, "/healthz", OK)
    answers(probed.worker, "/healthz", OK)


def test_without_redis_only_the_worker_is_unready(probed):
    probed.redis.kill()
    answers(probed.worker, "/readyz", "not connected to Redis\nRedis does not answer")
    # Enough sweeps to outlast the time after which a loop counts as hung.
    sweeps = lambda: probed.sweeper.metric("compass_sweeper_duty_seconds_count", duty="prune")  # noqa: E731
    enough = sweeps() + 25
    wait_until(lambda: sweeps() > enough, timeout=30)

    assert get(probed.worker.metrics_port, "/healthz") == OK
    for service in probed.api, probed.sweeper, probed.web:
        answers(service, "/readyz", OK)
    assert grpc_status(probed.api) == "SERVING"

    probed.redis.start()
    answers(probed.worker, "/readyz", OK)
    assert "DeprecationWarning" not in probed.worker.log()


def test_a_worker_is_unready_while_redis_is_silent(probed):
    server = psutil.Process(probed.redis.pid)
    server.suspend()
    try:
        answers(probed.worker, "/readyz", "Redis does not answer")
    finally:
        server.resume()

    answers(probed.worker, "/readyz", OK)


def test_a_blocked_event_loop_is_not_live():
    health, unblocked = Health(), threading.Event()

    async def block():
        health.watch_event_loop(0.05)
        unblocked.wait(10)

    thread = threading.Thread(target=asyncio.run, args=[block()])
    thread.start()
    try:
        assert wait_until(health.why_hung) == ["the event loop is hung"]
        assert "the event loop is hung" in health.why_unready()
    finally:
        unblocked.set()
        thread.join()
