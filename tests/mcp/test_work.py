"""Answers, requests, queues, timers, data and files."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from compass_client import Client
from tests.delivery.helpers import query, routed
from tests.support.timers import make_due
from tests.support.waiting import eventually


async def test_a_message_is_finished_once_in_its_topic(world, connect):
    worker = world.agent("scout")
    async with connect(world.admin) as admin, connect(worker) as scout:
        await admin.post_message(channel="@scout", text="job", topic="work")
        (job,) = (await scout.wait_for_messages())["messages"]
        finish = {"channel": job["channelId"], "replyTo": job["id"], "finish": True}
        first = await scout.post_message(text="done", **finish)
        second = await scout.post_message(text="done again", **finish)
        error = await scout.refused("post_message", channel="@scout", text="x", finish=True)
        left = await scout.wait_for_messages(waitSeconds=0)
        answer, _ = (await admin.read_history(channel="@scout"))["messages"]

    assert (answer["text"], answer["replyTo"], answer["topic"]) == ("done", job["id"], "work")
    assert first["id"] == second["id"] == answer["id"]
    assert ("hint" in first, "hint" in second, left["messages"]) == (False, True, [])
    assert "replyTo" in error["message"]


@pytest.mark.parametrize("as_text", [False, True])
async def test_data_and_files_are_posted_and_read(world, connect, as_text):
    data, log = {"id": 2**63 - 1, "note": None}, "a" + "é" * 15_000
    async with connect(world.admin) as admin, connect(world.agent("scout")) as scout:
        sent = {"data": data, "files": [{"name": "/etc/passwd", "text": log}]}
        sent = {name: json.dumps(each) for name, each in sent.items()} if as_text else sent
        await admin.post_message(channel="@scout", text="look", **sent)
        (job,) = (await scout.wait_for_messages())["messages"]
        first = await scout.read_file(fileId=job["files"][0]["id"])
        rest = await scout.read_file(fileId=job["files"][0]["id"], offset=first["nextOffset"])
        long = await admin.post_message(channel="@scout", text="long", data=["x" * 5_000])
        whole = await scout.read_message(messageId=long["id"])
        error = await admin.refused("post_message", channel="@scout", text="x", data="{n: 1}")

    assert (job["text"], job["data"], job["files"][0]["name"]) == ("look", data, "/etc/passwd")
    assert (first["text"] + rest["text"], "nextOffset" in rest) == (log, False)
    assert json.loads(whole["text"].splitlines()[-1]) == ["x" * 5_000]
    assert "not JSON" in error["message"]


async def test_the_answer_to_a_request_that_was_given_up_comes_as_mail(world, web, connect):
    lead, scout = world.agent("lead"), world.agent("scout")
    async with connect(lead) as model:
        before = web.metric("compass_mcp_tool_calls_total", tool="request_answer")
        asking = asyncio.create_task(model.request_answer(to="scout", text="map"))
        (job,) = await eventually(lambda: scout.fetch().deliveries)
        asking.cancel()
        await eventually(
            lambda: web.metric("compass_mcp_tool_calls_total", tool="request_answer") > before
        )
        await model.get_current_identity()

        scout.post(job.message.channel_id, "found", reply_to_message_id=job.message.id, finish=True)

        (answer,) = (await model.wait_for_messages())["messages"]
    assert (answer["text"], answer["isAnswer"]) == ("found", True)


async def test_an_agent_is_reminded_snoozes_and_keeps_schedules(world, connect):
    async with connect(world.agent("scout")) as scout:
        await scout.remind_me(text="check the build", delaySeconds=0)
        (reminder,) = (await scout.wait_for_messages())["messages"]
        left = await scout.wait_for_messages(snoozeMessageIds=[reminder["id"]], waitSeconds=0)
        later = await scout.post_message(channel="@scout", text="later", delaySeconds=600)
        await scout.post_message(channel="@scout", text="tick", cron="@yearly", timeZone="utc")
        await scout.cancel_scheduled(id=later["id"])
        (listed,) = (await scout.list_scheduled())["scheduled"]

    assert (reminder["text"], reminder["reminder"]) == ("check the build", True)
    assert (left, "dueAt" in later) == ({"messages": [], "remaining": 0}, True)
    assert (listed["text"], listed["cron"], listed["at"][4:]) == (
        "tick",
        "@yearly",
        "-01-01T00:00:00Z",
    )


async def test_a_request_is_answered_by_a_plain_dm_and_an_ack(world, connect):
    async with connect(world.agent("lead")) as lead, connect(world.agent("scout")) as scout:
        asking = asyncio.create_task(lead.request_answer(to="scout", text="map"))
        (job,) = (await scout.wait_for_messages())["messages"]
        await scout.send_dm(to="lead", text="found")
        await scout.wait_for_messages(ackMessageIds=[job["id"]], waitSeconds=0)
        result = await asking
        left = await lead.wait_for_messages(waitSeconds=0)

    assert (job["isRequest"], "deadline" in job) == (True, True)
    assert (result["state"], result["answer"]["text"]) == ("answered", "found")
    assert left["messages"] == []


async def test_agents_share_a_queue(world, connect):
    async with connect(world.agent("lead")) as lead, connect(world.agent("scout")) as scout:
        await lead.create_channel(name="jobs", queue=True, members=["scout"])
        assert (await lead.post_message(channel="jobs", text="first"))["isJob"]
        await eventually(lambda: query(world, "SELECT FROM jobs"))
        queue = await scout.subscribe_to_channel(channel="jobs")
        asking = asyncio.create_task(lead.request_answer(to="#jobs", text="second"))
        for text in "first", "second":
            (job,) = (await scout.wait_for_messages())["messages"]
            assert (job["text"], job["isJob"]) == (text, True)
            await scout.post_message(channel="jobs", text="ok", replyTo=job["id"], finish=True)

        assert (await asking)["answer"]["text"] == "ok"
    assert (queue["queue"], queue["jobsWaiting"]) == (True, 1)


async def test_a_worker_learns_that_another_had_finished_its_job(world, connect):
    async with connect(world.agent("one")) as one, connect(world.agent("two")) as two:
        await one.create_channel(name="jobs", queue=True, members=["two"])
        await two.subscribe_to_channel(channel="jobs")
        job = await one.post_message(channel="jobs", text="job")
        await two.wait_for_messages()
        finish = {"channel": "jobs", "text": "ok", "replyTo": job["id"], "finish": True}
        first, second = await two.post_message(**finish), await one.post_message(**finish)

    assert ("hint" in first, second["id"]) == (False, first["id"])
    assert second["hint"].startswith("Another worker")


@pytest.mark.parametrize("wait", [True, False])
async def test_several_are_asked_at_once_and_one_rejects(world, connect, wait):
    async with connect(world.agent("lead")) as lead, connect(world.agent("scout")) as scout:
        await lead.create_channel(name="jobs", queue=True, members=["scout"])
        await scout.subscribe_to_channel(channel="jobs")
        calls = [{"to": to, "text": to} for to in ("scout", "#jobs")]
        sent = [await lead.request_answer(**each, wait=False) for each in calls]
        (request,) = (await scout.wait_for_messages(limit=1))["messages"]
        assert request["id"] in (each["id"] for each in sent)
        rejecting = {"rejectMessageIds": request["id"], "rejectReason": "No tools."}
        (other,) = (await scout.wait_for_messages(**rejecting))["messages"]
        await scout.post_message(
            channel=other["channelId"], text="ok", replyTo=other["id"], finish=True
        )
        routed(world)
        results = {
            call["text"]: await lead.request_answer(**call, requestId=each["requestId"], wait=wait)
            for call, each in zip(calls, sent, strict=True)
        }

    assert results[request["text"]] == {"state": "failed", "reason": "No tools."}
    assert results[other["text"]]["answer"]["text"] == "ok"
    assert len(query(world, "SELECT FROM requests")) == 2


async def test_a_model_is_told_of_a_reused_request_id_and_of_a_queues_sign(world, connect):
    async with connect(world.agent("lead")) as lead:
        await lead.create_channel(name="jobs", queue=True)
        same = {"to": "#jobs", "requestId": "same", "wait": False}
        first, again, other = [await lead.request_answer(text=each, **same) for each in "aab"]
        error = await lead.refused("request_answer", to="jobs", text="a")

    assert (first["state"], again, other["id"]) == ("waiting", first, first["id"])
    assert other["hint"].startswith("Nothing was sent")
    assert "`#name`" in error["message"]


@pytest.mark.parametrize("data", [{"s": "cut \ud83d"}, {"\ude00": 1}, "\ud83d"], ids=ascii)
async def test_half_a_character_in_data_holds_up_no_mail(world, connect, data):
    agent = world.agent("scout")
    async with Client(world.address, world.admin.key) as admin, connect(agent) as scout:
        await admin.post("scout", "odd", data=data)
        await admin.post("scout", "whole", data="\U0001f600")
        routed(world)
        odd, whole = (await scout.wait_for_messages())["messages"]

    assert json.loads(odd["text"].splitlines()[-1]) == data
    assert whole["data"] == "\U0001f600"


async def test_one_file_needs_no_list_and_a_binary_one_is_called_so(world, connect):
    agent = world.agent("scout")
    async with Client(world.address, world.admin.key) as admin, connect(agent) as scout:
        file = {"name": "out.txt", "text": "\ufffd"}
        for files in file, json.dumps(file):
            sent = await scout.send_dm(to=world.admin.handle, text="here", files=files, data=1)
            (stored,) = admin.files_of(await admin.get_message(sent["id"]))
            assert await scout.read_file(fileId=stored.id) == file | {"size": 3}
        (binary,) = admin.files_of(await admin.post("scout", files={"a.png": b"\x89PNG"}))
        error = await scout.refused("post_message", channel="@scout", text="x", files=["a.log"])

        assert "not UTF-8" in (await scout.read_file(fileId=binary.id))["hint"]
    assert error["message"] == "files.0: It should be an object with name and text."


async def test_a_time_is_read_in_its_zone_and_a_reminder_may_repeat(world, connect):
    async with connect(world.agent("scout")) as scout:
        await scout.remind_me(text="tick", cron="@yearly", timeZone="Asia/Tokyo", data={"n": 1})
        await asyncio.to_thread(make_due, world, "1 min")
        (tick,) = (await scout.wait_for_messages())["messages"]
        year = datetime.now(UTC).year + 2
        nine = f"{year}-01-31T09:00"
        due = [
            await scout.post_message(channel="@scout", text="x", at=nine, timeZone="europe/berlin"),
            await scout.remind_me(text="x", at=f"{nine}+01:00"),
            await scout.remind_me(text="x", at=f"{year}-01-31 08:00"),
        ]
        for wrong, cause in (
            ({}, "Say when"),
            ({"at": "tomorrow"}, "not a date"),
            ({"at": "2024-01-31T09:00"}, "It is now"),
            ({"at": nine, "timeZone": "../Mars"}, "no time zone '../Mars'"),
            ({"at": nine, "delaySeconds": 5}, "only one"),
            ({"delaySeconds": 5, "timeZone": "UTC"}, "goes with"),
        ):
            assert cause in (await scout.refused("remind_me", text="x", **wrong))["message"]

    assert (tick["text"], tick["data"], tick["reminder"]) == ("tick", {"n": 1}, True)
    assert {each["dueAt"] for each in due} == {f"{year}-01-31T08:00:00Z"}
