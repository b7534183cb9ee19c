"""The RPCs over HTTP."""

import base64
import json
import os
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jsonschema
import pytest
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from openapi_spec_validator import validate

from compass.rpcs import METHODS
from compass.v1 import comms_pb2
from tests.cli.test_documented_examples import first_example
from tests.contract.rpcs import REQUESTS, filled
from tests.contract.scene import Scene
from tests.mcp.support import web_node
from tests.support.waiting import wait_until

UNARY = [name for name, x in METHODS.items() if not (x.client_streaming or x.server_streaming)]
POST = "/compass.v1.CommsService/PostMessage"
JSON = {"Content-Type": "application/json"}


@pytest.mark.slow
def test_every_unary_rpc_is_served_as_the_valid_document_says(fleet, http, send):
    validate(document := http.get("/openapi.json").json())
    operations = {each["post"]["operationId"]: each["post"] for each in document["paths"].values()}
    assert sorted(operations) == sorted(UNARY)
    assert all(each["description"] for each in operations.values())

    for name, operation in operations.items():
        scene = Scene(world := fleet.world())
        request = GetMessageClass(METHODS[name].input_type)(
            **filled(REQUESTS[name][0], scene.look_up)
        )
        response = send(scene.key_for(name), name, json=(body := MessageToDict(request)))
        world.close()

        assert response.status_code == 200, (name, response.text)
        for value, part in (
            (body, operation["requestBody"]),
            (response.json(), operation["responses"]["200"]),
        ):
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, schema | {"components": document["components"]})


def test_the_agent_of_the_page_answers_with_curl_alone(world, http):
    scout = world.agent("scout")
    asked = world.admin.post(scout.home_channel_id, 'Say "hi" $(now)')
    env = {"COMPASS_HTTP_URL": str(http.base_url).rstrip("/"), "COMPASS_KEY": scout.key}

    subprocess.run(
        ["sh", "-ec", first_example("agents/http.md", "sh").replace("CHANNEL", asked.channel_id)],
        env=os.environ | env | {"no_proxy": "*"},
        check=True,
        timeout=60,
    )

    latest = world.admin.ListMessages(channel_id=asked.channel_id).messages[0]
    assert (latest.author_handle, latest.blocks[0].text) == ("scout", "Hello")


def test_an_agent_takes_a_turn_with_files(world, call):
    scout, content = world.agent("scout"), base64.b64encode(os.urandom(1024 * 1024)).decode()
    file = {
        "id": call(world.admin, "WriteFile", data=content)["fileId"],
        "name": "log",
        "size": 2**20,
    }
    call(world.admin, "PostMessage", channelId=scout.home_channel_id, blocks=[{"file": file}])

    (delivery,) = call(scout, "Fetch", waitMs=20_000)["deliveries"]
    job = delivery["message"]
    turn_id = call(scout, "BeginTurn", messageIds=[job["id"]])["turnId"]
    assert call(scout, "ReadFile", fileId=job["blocks"][0]["file"]["id"])["data"] == content
    call(scout, "EndTurn", turnId=turn_id, ackMessageIds=[job["id"]])

    assert call(scout, "Fetch") == {}


def test_events_come_by_a_poll(world, call):
    scout, stranger = world.agent("scout"), world.user()
    start = call(world.admin, "WaitForEvents")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, world.admin, "WaitForEvents", **start, waitMs=20_000)
        posted = world.admin.post(scout.home_channel_id, "news")
        events = (page := waiting.result()).pop("events")
    while not any("messagePosted" in each for each in events):
        events += (page := call(world.admin, "WaitForEvents", **page, waitMs=20_000)).pop("events")

    assert events[-1]["messagePosted"]["message"]["id"] == posted.id
    assert call(world.admin, "WaitForEvents", **page) == page
    assert call(stranger, "WaitForEvents", **start) == page
    lost = call(world.admin, "WaitForEvents", sinceSeq=start["sinceSeq"], instanceEpoch=1)
    assert lost == page | {"resyncRequired": True}


def test_events_come_on_a_stream(world, http):
    scout = world.agent("scout")
    headers = {
        "Authorization": f"Bearer {world.admin.key}",
        "Content-Type": "application/connect+json",
    }
    path, body = "/compass.v1.CommsService/SubscribeComms", struct.pack(">BI", 0, 2) + b"{}"

    with http.stream("POST", path, headers=headers, content=body) as response:
        chunks = response.iter_raw()
        assert "snapshotSeq" in json.loads(next(chunks)[5:])
        posted = world.admin.post(scout.home_channel_id, "news")

        assert any(posted.id.encode() in each for each in chunks)


def test_a_poll_that_is_given_up_ends_at_the_api(world, fleet, send):
    scout = world.agent("scout")

    def cancelled():
        return fleet.api.metric("compass_rpcs_total", method="Fetch", code="CANCELLED")

    before = cancelled()
    with pytest.raises(httpx2.TimeoutException):
        send(scout.key, "Fetch", json={"waitMs": 200_000}, timeout=1)

    wait_until(lambda: cancelled() > before)


def test_it_speaks_binary_too_and_heeds_the_workspace(world, send):
    binary = {"Content-Type": "application/proto"}
    response = send(world.admin.key, "ListAccounts", binary, content=b"")
    accounts = comms_pb2.ListAccountsResponse.FromString(response.content).accounts
    assert world.admin.id in [each.id for each in accounts]

    elsewhere = send(world.admin.key, "ListAccounts", {"compass-workspace": "other"}, json={})
    assert (elsewhere.status_code, elsewhere.json()["code"]) == (404, "not_found")


def test_the_consoles_cookie_is_no_key(world, http, send):
    code = world.admin.CreateSignInCode().code
    http.post("/sign-in", data={"code": code}, headers={"Sec-Fetch-Site": "same-origin"})
    assert http.cookies

    response = send(None, "ListAccounts", {"Sec-Fetch-Site": "same-origin"}, json={})

    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "status", "cause"),
    [
        ("POST", POST, JSON, '{"chanelId": "x"}', 400, 'no field named "chanelId"'),
        ("POST", POST, JSON, "{'a'", 400, "not a valid PostMessageRequest"),
        ("POST", POST, JSON, "[]", 400, "not a valid PostMessageRequest|no blocks"),
        ("POST", POST, JSON, "[" * 100_000, 400, "not a valid PostMessageRequest"),
        ("POST", POST, JSON, b"\xff", 400, "not a valid PostMessageRequest"),
        (
            "POST",
            POST,
            JSON,
            json.dumps({"blocks": [{"text": "x" * 300_000}]}),
            400,
            "limit is 262144",
        ),
        ("POST", POST, JSON, " " * 9_000_000, 429, "larger than"),
        ("POST", POST, {}, "{}", 415, "Content-Type: application/json"),
        ("GET", POST, JSON, "", 405, "POST"),
        ("POST", POST[:-1], JSON, "{}", 404, f"Did you mean {POST}"),
        ("POST", f"{POST}/", JSON, "{}", 404, f"Did you mean {POST}"),
        ("POST", "/CommsService/Fetch", JSON, "{}", 404, "Did you mean .*DeliveryService/Fetch"),
        ("POST", POST.replace("PostMessage", "SubscribeComms"), JSON, "{}", 415, "WaitForEvents"),
        ("POST", f"{POST}s", JSON, "{}", 404, "No such RPC"),
        ("POST", POST, JSON | {"Authorization": "Bearer wrong"}, "{" * 99_000, 401, "key"),
        ("POST", POST, JSON | {"Authorization": "Bearer a b"}, "{}", 401, "characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_its_cause(world, http, method, path, headers, body, status, cause):
    headers = {"Authorization": f"Bearer {world.admin.key}"} | headers

    response = http.request(method, path, headers=headers, content=body)

    assert response.status_code == status
    assert re.search(cause, response.json()["message"])


def test_a_rate_limit_says_when_to_retry_and_an_outage_is_unavailable(own_fleet, servers):
    api = own_fleet.start_api(post_rate=0.1, post_burst=1)
    own_fleet.services.append(node := web_node(api.address, own_fleet.folder, servers))
    node.start()
    scout = own_fleet.world().agent("scout")

    def post():
        body = {"channelId": scout.home_channel_id, "blocks": [{"text": "hi"}]}
        headers = {"Authorization": f"Bearer {scout.key}"}
        return httpx2.post(
            node.url.replace("/mcp", POST), headers=headers, json=body, trust_env=False
        )

    assert post().status_code == 200
    refused = post()
    assert (refused.status_code, refused.json()["details"][0]["type"]) == (
        429,
        "google.rpc.RetryInfo",
    )
    assert 1 <= int(refused.headers["retry-after"]) <= 10

    api.kill()
    assert (post().status_code, post().json()["code"]) == (503, "unavailable")
    assert scout.key not in node.log()
