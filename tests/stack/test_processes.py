"""`compass api --processes`."""

import signal
import socket
from contextlib import ExitStack

import grpc
import psutil
import pytest

from compass.v1 import comms_pb2, comms_pb2_grpc
from compass_cli.common.scraping import get
from compass_cli.stack.ports import HOST, is_listening
from tests.support.command import run_compass
from tests.support.faults import frozen
from tests.support.waiting import wait_until


@pytest.fixture
def api(own_fleet):
    return own_fleet.start_api(api_processes=2, post_rate=0.001, post_burst=10)


def serving(api):
    """The processes that listen on its port."""
    return [
        child
        for child in psutil.Process(api.pid).children()
        if any(each.laddr.port == api.api_port for each in child.net_connections("tcp"))
    ]


def is_running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_its_processes_share_a_port_a_rate_limit_and_their_metrics(own_fleet, api):
    world = own_fleet.world()
    post = {"channel_id": world.channel("c").id, "blocks": [{"text": "hello"}]}
    options, codes = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)], []

    with ExitStack() as connections:
        for _ in range(40):
            channel = connections.enter_context(grpc.insecure_channel(api.address, options))
            call = comms_pb2_grpc.CommsServiceStub(channel).PostMessage.future(
                comms_pb2.PostMessageRequest(**post),
                metadata=[("authorization", f"Bearer {world.admin.key}")],
            )
            codes.append(call.code().name)
        peers = [
            sum(bool(c.raddr) and c.laddr.port == api.api_port for c in each.net_connections("tcp"))
            for each in serving(api)
        ]

    assert len(peers) == 2
    assert all(peers)
    assert codes == ["OK"] * 10 + ["RESOURCE_EXHAUSTED"] * 30
    assert api.metric("compass_rpcs_total", method="PostMessage") == 40
    assert api.metric("compass_rpc_seconds_count", method="PostMessage") == 10
    assert (api.metric("compass_ready"), api.metric("python_info")) == (1, 1)


def test_it_is_ready_only_while_all_of_them_are_and_its_counters_never_fall(own_fleet, api):
    own_fleet.world()
    calls = api.metric("compass_rpcs_total")

    with frozen(serving(api)):
        status, causes = get(api.metrics_port, "/readyz")
        assert (status, causes) == (503, "process 1 does not answer\nprocess 2 does not answer\n")
        assert get(api.metrics_port, "/healthz")[0] == 200
        assert api.metric("compass_rpcs_total") == calls > 0
    with frozen(serving(api)[:1]):
        assert get(api.metrics_port, "/readyz")[0] == 503

    wait_until(api.is_ready)


@pytest.mark.parametrize(
    ("target", "number", "status"),
    [("node", signal.SIGTERM, 0), ("node", signal.SIGKILL, -9), ("one", signal.SIGKILL, 1)],
)
def test_they_all_end_together(api, target, number, status):
    processes = serving(api)

    (psutil.Process(api.pid) if target == "node" else processes[0]).send_signal(number)

    wait_until(lambda: not any(map(is_running, processes)), timeout=20)
    assert api._process.wait(20) == status
    assert not is_listening(api.api_port)
    assert ("One process ended" in api.log()) == (target == "one")


def test_it_joins_nobody_on_its_port(own_fleet, api):
    with socket.create_server((HOST, 0), reuse_port=True) as stale:
        for port in api.api_port, stale.getsockname()[1]:
            env = {**own_fleet.env, "COMPASS_API_ADDRESS": f"{HOST}:{port}"}

            result = run_compass("api", "--processes", 2, env=env)

            assert result.returncode == 1
            assert f"Cannot listen on {HOST}:{port}. Free that port" in result.stderr
