"""Tool calls as models and their clients really send them."""

import asyncio
import json
from contextlib import suppress

import mcp
import pytest

from compass_web.tools import TOOLS
from tests.delivery.helpers import routed
from tests.mcp.support import ids, over_http, over_stdio, texts
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def waits_ended(web):
    return web.metric("compass_mcp_tool_calls_total", tool="wait_for_messages")


@pytest.mark.parametrize("transport", ["stdio", "auto", "legacy"])
async def test_a_wait_that_is_given_up_costs_nothing(world, web, connect, tmp_path, transport):
    agent, before = world.agent("scout"), waits_ended(web)
    stdio = over_stdio(world.address, agent.key, tmp_path / "log")
    async with stdio if transport == "stdio" else connect(agent, mode=transport) as scout:
        waiting = asyncio.create_task(scout.wait_for_messages())
        await eventually(lambda: world.admin.GetRoster().entries[0].presence == 1)
        waiting.cancel()
        with suppress(asyncio.CancelledError):
            await waiting
        with pytest.raises(mcp.MCPError, match=r"(?i)timed out"):
            await scout.client.call_tool("wait_for_messages", {}, read_timeout_seconds=0.3)
        # The client tells the server in the background.
        await eventually(lambda: transport == "stdio" or waits_ended(web) == before + 2)
        # This follows the cancelled Fetch on the same connection to the API.
        await scout.get_current_identity()

        world.admin.post(agent.home_channel_id, "still there?")

        routed(world)
        (message,) = (await scout.wait_for_messages())["messages"]
        assert (message["text"], "redelivered" in message) == ("still there?", False)


async def test_lists_and_objects_may_come_as_text(world, connect):
    agent = world.agent("scout")
    async with connect(agent) as scout:
        for as_text in json.dumps, lambda each: each[0], lambda each: ", ".join(each * 2):
            world.admin.post(agent.home_channel_id, "hello")
            got = ids(await scout.wait_for_messages())
            acked = await scout.wait_for_messages(ackMessageIds=as_text(got), waitSeconds="0")
            assert (len(got), texts(acked)) == (1, [])

        assignee = json.dumps({"type": "agent", "id": agent.id})
        task = await scout.create_task(title='["a"]', assignee=assignee, status="cancelled")
        assert (task["title"], task["assignee"]["id"], task["status"]) == (
            '["a"]',
            agent.id,
            "CANCELED",
        )
        listed = await scout.list_tasks(statuses='["cancelled", "in progress"]')
        assert listed["totals"] == {"CANCELED": 1, "IN_PROGRESS": 0}
        assert listed == await scout.list_tasks(
            statuses="canceled,in-progress", assignee=task["assignee"]
        )
        await scout.refused("wait_for_messages", ackMessageIds=[got[0][:13]])
        assert (await scout.get_roster(scope="OWNER"))["agents"]
        assert (
            "ackMessageIds"
            in (await scout.refused("wait_for_messages", ackMessageIds='["a'))["message"]
        )


@pytest.mark.parametrize("unused", [None, ""])
def test_every_optional_argument_may_be_null_or_empty(unused):
    for tool in TOOLS.values():
        schema = tool.definition().input_schema
        required = {
            name: ["a"] if name == "answers" else "1" for name in schema.get("required", ())
        }
        plain = tool.arguments.model_validate(required).model_dump(exclude={"request_id"})
        filled = tool.arguments.model_validate(
            dict.fromkeys(schema["properties"], unused) | required
        )
        if tool.name == "update_task":
            plain |= dict.fromkeys(["description", "milestone", "owner_label"], unused)
        assert filled.model_dump(exclude={"request_id"}) == plain
        assert "$ref" not in json.dumps(schema)


async def test_nulls_remove_an_assignee_only_where_they_can_mean_nothing_else(world, connect):
    agent, person = {"type": "AGENT", "id": world.agent("scout").id}, world.admin.id
    async with connect(world.admin) as admin:

        async def after(**arguments):
            return ((await admin.update_task(taskId=1, **arguments))["assignee"] or {}).get("id")

        await admin.create_task(title="Ship", assignee=agent, assigneeUserId=None, status=None)
        assert await after(assignee=None, assigneeUserId=None, status="DONE") == agent["id"]
        assert await after(assigneeUserId=None) == agent["id"]
        assert await after(assignee="", assigneeUserId="") == agent["id"]
        assert await after(assignee=None, assigneeUserId="") == agent["id"]
        assert await after(assignee=None, unassign=False) == agent["id"]
        assert await after(assignee="") == agent["id"]
        assert await after(assignee=None) is None
        assert await after(assignee=None, assigneeUserId=person) == person
        assert await after(assigneeUserId=None) is None
        assert await after(assignee=agent, assigneeUserId=None, unassign=None) == agent["id"]
        await admin.refused("update_task", taskId=1, assignee=agent, unassign=True)
        assert await after(assignee=None, assigneeUserId=None, unassign=True) is None


async def test_a_slash_is_forgiven_and_an_unknown_tool_is_a_protocol_error(world, web):
    async with over_http(f"{web.url}/", world.admin.key) as admin:
        assert (await admin.get_current_identity())["id"] == world.admin.id
        with pytest.raises(mcp.MCPError, match="post_message") as refused:
            await admin.client.call_tool("post", {})
        assert refused.value.code == -32602


async def test_what_would_do_nothing_is_reported(world, connect):
    agent = world.agent("scout")
    async with connect(agent) as scout:
        await scout.create_channel(name="releases")
        posted = await scout.post_message(channel="Releases", text="@scuot look")
        assert posted["unresolvedMentions"] == ["scuot"]
        assert (await scout.refused("create_channel", name="Releases"))["error"] == "ALREADY_EXISTS"
        home = await scout.refused("subscribe_to_channel", channel="@scout", subscribed=False)
        assert "home channel" in home["message"]
        large = await scout.refused("post_message", channel="releases", text="x" * 5_000_000)
        assert (large["error"], "262144" in large["message"]) == ("INVALID_ARGUMENT", True)


async def test_an_agent_finds_claims_and_guards_a_task(world, connect):
    world.admin.CreateTask(title="Rotate keys")
    async with connect(world.agent("scout")) as scout:
        (found,) = (await scout.search_tasks(query="key"))["tasks"]
        claimed = await scout.claim_task(taskId=found["number"])
        stale = await scout.refused(
            "update_task", taskId=1, title="X", expectedRevision=found["revision"]
        )
        assert (claimed["revision"], stale["error"]) == (2, "FAILED_PRECONDITION")
