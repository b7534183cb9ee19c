import asyncio
import re
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from compass_cli.stack.ports import HOST, free_port
from tests.mcp.support import ids, over_http, over_stdio, texts, web_node
from tests.support.command import error_line, run_compass
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def request(url, key=None, **headers):
    headers["Accept"] = "application/json, text/event-stream"
    if key is not None:
        headers["Authorization"] = f"Bearer {key}"
    return httpx2.post(url, json=LIST_TOOLS, headers=headers, trust_env=False, timeout=30)


@pytest.mark.parametrize("transport", ["http", "http with a handshake", "stdio"])
async def test_two_agents_go_from_discovery_to_an_ack(world, web, tmp_path, transport):
    boss = world.agent("lead")
    worker = world.agent("scout", parent=boss)
    stdio_log = tmp_path / "stdio.log"
    stdio_log.touch()

    def connect(agent):
        if transport == "stdio":
            return over_stdio(world.address, agent.key, stdio_log)
        return over_http(web.url, agent.key, "auto" if transport == "http" else "legacy")

    async with connect(boss) as lead, connect(worker) as scout:
        me = await scout.get_current_identity()
        assert (me["type"], me["id"], me["parent"]) == ("AGENT", worker.id, boss.ref)
        assert me["workspaces"] == [{"slug": world.slug, "access": "WRITE"}]

        (found,) = (await lead.list_task_assignees(query="scout"))["assignees"]
        task = await lead.create_task(
            title="Map it", assignee={"type": found["type"], "id": found["id"]}
        )
        assert (await scout.list_tasks(assignedToMe=True))["tasks"] == [task]
        assert (await lead.list_tasks(assignedToMe=True))["tasks"] == []

        await lead.create_channel(name="build", anchor="lead", tree=True)
        await scout.subscribe_to_channel(channel="#build", workspace=world.slug)
        waiting = asyncio.create_task(scout.wait_for_messages(waitSeconds=30))
        posted = await lead.post_message(channel="build", text="Start on task 1")
        mail = await waiting
        assert (ids(mail), texts(mail)) == ([posted["id"]], ["Start on task 1"])
        assert mail["messages"][0]["from"] == boss.ref

        assert ids(await scout.wait_for_messages(waitSeconds=0)) == ids(mail)
        after = await scout.wait_for_messages(ackMessageIds=ids(mail), waitSeconds=0)
        assert after == {"messages": [], "remaining": 0}
        await scout.refused("post_message", channel="nowhere", text="hi")

    logs = stdio_log.read_text() + "".join(each.log() for each in world.fleet.services)
    assert boss.key not in logs
    assert worker.key not in logs


async def test_over_stdio_the_workspace_option_is_not_ignored(world, tmp_path):
    key, log = world.agent("scout").key, tmp_path / "stdio.log"

    async with over_stdio(world.address, key, log, "--workspace", "nowhere") as scout:
        assert (await scout.refused("list_channels"))["error"] == "NOT_FOUND"
        assert (await scout.list_tasks(workspace=world.slug))["tasks"] == []


async def test_every_tool_is_described_documented_and_named_in_one_style(world, connect):
    async with connect(world.admin) as admin:
        tools = (await admin.client.list_tools()).tools

    page = (Path(__file__).parents[2] / "docs/agents/mcp.md").read_text()
    documented = re.findall(r"^\| `(\w+)` \|", page.partition("## Metrics")[0], re.MULTILINE)
    assert sorted(documented) == sorted(tool.name for tool in tools)
    for tool in tools:
        assert tool.description
        assert "workspace" in tool.input_schema["properties"]
        assert [name for name in tool.input_schema["properties"] if "_" in name] == []


@pytest.mark.parametrize("key", [None, "not-a-key", "two words", "k" * 1_000])
def test_a_missing_or_wrong_key_is_a_401(web, key):
    response = request(web.url, key)

    assert response.status_code == 401
    assert response.headers["www-authenticate"].startswith("Bearer")
    assert "key" in response.json()["error"]


def test_a_revoked_key_stops_working_and_is_in_no_log(world, web):
    key = world.admin.CreateKey(agent_handle=world.agent("scout").ref)
    assert request(web.url, key.secret).status_code == 200
    assert request(f"{web.url}?key={key.secret}").status_code == 401

    world.admin.RevokeKey(key_id=key.key_id)

    wait_until(lambda: request(web.url, key.secret).status_code == 401)
    assert key.secret not in request(web.url, key.secret).text + web.log()


def test_an_unknown_host_or_origin_is_refused_with_the_cure(world, web):
    by_host = request(web.url, world.admin.key, Host="compass.example")
    by_origin = request(web.url, world.admin.key, Origin="https://compass.example")

    assert (by_host.status_code, by_origin.status_code) == (421, 403)
    assert "COMPASS_WEB_ALLOWED_HOSTS" in by_host.text


async def test_calls_are_counted(world, web, connect):
    labels = {"tool": "read_history", "code": "NOT_FOUND"}
    before = web.metric("compass_mcp_tool_calls_total", **labels)

    async with connect(world.admin) as admin:
        await admin.refused("read_history", channel="nowhere")

    assert web.metric("compass_mcp_tool_calls_total", **labels) == before + 1


async def test_a_node_serves_tls_under_its_own_name_and_stops_cleanly(world, servers, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=compass -addext"
    subprocess.run(
        [*command.split(), f"subjectAltName=IP:{HOST}", "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    node = web_node(
        world.address,
        tmp_path,
        servers,
        COMPASS_TLS_CERT_FILE=str(certificate),
        COMPASS_TLS_KEY_FILE=str(key),
        COMPASS_WEB_ALLOWED_HOSTS="other.example, Compass.example",
    )
    url, trust = node.url.replace("http:", "https:"), ssl.create_default_context(cafile=certificate)
    with ExitStack() as stack:
        stack.callback(node.kill)
        node.start()
        async with over_http(url, world.admin.key, verify=trust) as admin:
            assert (await admin.get_current_identity())["type"] == "USER"
        named = httpx2.post(
            url, headers={"Host": "compass.example:8443"}, verify=trust, trust_env=False
        )
        assert named.status_code == 401
        process = node._process
        node.stop()

    assert process.returncode == 0


async def test_an_outage_is_not_mistaken_for_a_bad_key_and_says_how_to_retry(
    world, servers, tmp_path
):
    scout = world.agent("scout")
    no_api = f"{HOST}:{free_port()}"
    node = web_node(no_api, tmp_path, servers)
    with ExitStack() as stack:
        stack.callback(node.kill)
        node.launch()
        async with over_stdio(no_api, scout.key, tmp_path / "stdio.log") as assistant:
            node.wait_ready()
            response, error = await asyncio.gather(
                asyncio.to_thread(request, node.url, scout.key),
                assistant.refused("post_message", channel="scout", text="hi"),
            )

    assert response.status_code == 503
    assert error["error"] == "UNAVAILABLE"
    assert re.search(r"requestId '\w{32}'", error["hint"])


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"COMPASS_WEB_ADDRESS": "0.0.0.0:0"}, "COMPASS_ALLOW_PLAINTEXT"),
        ({"COMPASS_WEB_ALLOWED_HOSTS": "https://compass.example"}, "COMPASS_WEB_ALLOWED_HOSTS"),
        ({"COMPASS_TLS_CERT_FILE": __file__, "COMPASS_TLS_KEY_FILE": __file__}, "certificate"),
    ],
)
def test_a_bad_setting_is_one_line(fleet, env, expected):
    assert expected in error_line(run_compass("web", env={"COMPASS_URL": fleet.api.address, **env}))
