"""Traces, digests, and history since some time."""

import asyncio
import json
import time

import pytest

from tests.delivery.helpers import query, routed
from tests.oversight.test_budgets import limit
from tests.support.errors import refused

ASK = {"ask": {"questions": [{"question_id": "q", "question": "Deploy?"}]}}


def shape(trace):
    texts = {each.message.message_id: each.message.text for each in trace.nodes}
    return [(texts.get(each.parent_message_id), each.message.text) for each in trace.nodes]


def age(team, message, seconds):
    sql = "UPDATE messages SET created_at = created_at - :s * interval '1 second' WHERE id = :id"
    query(team.world, sql + " RETURNING 1", s=seconds, id=message.id)


async def test_a_trace_crosses_agents_with_times_and_usage(team, admin, runner, compass):
    done = asyncio.Event()

    async def lead(turn):
        await turn.report_usage(model="big", input_tokens=100, cost_usd=0.5)
        result = await turn.request("qa", "test")
        await turn.finish(turn.deliveries[0], f"shipped {result.text}")
        done.set()

    async def qa(turn):
        for each in turn.deliveries:
            if each.text == "test":
                await turn.report_usage(output_tokens=7, cost_usd=0.25, delivery=each)
                await turn.finish(each, "green")

    root = team.admin.post(team.lead.home_channel_id, "ship\x1b[2J")
    age(team, root, 60)
    await runner.add(lead, team.lead.key)
    await runner.add(qa, team.qa.key)
    await asyncio.wait_for(done.wait(), 10)
    routed(team.world)

    trace = await admin.get_trace(root)

    first = root.blocks[0].text
    assert shape(trace) == [
        (None, first),
        (first, "test"),
        ("test", "green"),
        (first, "shipped green"),
    ]
    _, request, _, reply = trace.nodes
    assert request.waited_ms == reply.waited_ms >= 60_000
    assert request.worked_ms < reply.worked_ms < 60_000
    assert [[each.usage.cost_usd for each in n.spenders] for n in trace.nodes] == [
        [0.5],
        [0.25],
        [],
        [],
    ]
    assert (trace.usage.cost_usd, trace.truncated) == (0.75, False)
    lines = compass.spawn("trace", root.id).communicate()[0].splitlines()
    assert lines[1] == '│ "ship\\x1b[2J"'
    assert [line[:5] for line in lines if "waited" in line] == ["├─ @a", "│  └─", "└─ @a"]
    assert lines[-1].endswith(": 107 tokens, $0.75.")


def test_a_reply_hangs_under_the_message_that_it_names(team):
    first, second = team.post("first"), team.post("second")
    routed(team.world)
    team.dev.BeginTurn(message_ids=[first.id, second.id])
    for text, answered in ("a", second), ("b", second), ("c", first):
        team.dev.post(team.channel, text, reply_to_message_id=answered.id)
    routed(team.world)

    assert shape(team.admin.GetTrace(message_id=first.id))[1:] == [("first", "c")]
    assert shape(team.admin.GetTrace(message_id=second.id))[1:] == [
        ("second", "a"),
        ("second", "b"),
    ]


def test_a_trace_leaves_out_what_an_access_list_hides(team):
    secret = team.world.channel("secret", [team.dev, team.lead, team.qa])
    team.admin.SetChannelAccess(channel="secret", deny_handles=["qa"])
    root = team.post("start")
    routed(team.world)
    team.dev.BeginTurn(message_ids=[root.id])
    team.dev.ReportUsage(cost_usd=1)
    hidden = team.dev.post(secret, "@lead hush")
    routed(team.world)
    team.lead.BeginTurn(message_ids=[hidden.id])
    team.lead.post(team.channel, "aloud")
    routed(team.world)

    seen = team.qa.GetTrace(message_id=root.id)

    assert shape(seen) == [(None, "start"), ("start", "aloud")]
    assert not seen.nodes[1].HasField("waited_ms")
    assert seen.usage.cost_usd == 0
    assert len(team.admin.GetTrace(message_id=root.id).nodes) == 3
    with refused("NOT_FOUND"):
        team.qa.GetTrace(message_id=hidden.id)


def test_a_digest_says_who_did_what_and_what_waits(team, compass):
    team.lead.post(team.channel, "before")
    since = time.time_ns() // 1_000_000 + 1
    message = team.post("work")
    routed(team.world)
    for _ in range(2):
        team.dev.post(team.channel, "one", client_request_id="once")
    team.dev.PostMessage(channel_id=team.channel.id, blocks=[ASK])
    team.dev.ReportUsage(input_tokens=2_000, cost_usd=3)
    team.dev.CreateTask(title="Sign it", assignee={"handle": team.admin.handle})
    team.qa.Reject(message_ids=[message.id], reason="no")
    limit(team, "dev", cost=2)
    team.admin.SetAgentPaused(agent_handle="qa", paused=True)

    digest = team.admin.GetDigest(since_unix_ms=since)

    assert [
        (each.agent_name.split("/")[1], each.posts, each.usage.cost_usd, each.parked, each.paused)
        for each in digest.agents
    ] == [("qa", 0, 0, 1, True), ("dev", 2, 3, 0, False)]
    said = compass("digest", "--since", "12h")
    for part in (
        "3 posts, 2,000 tokens, $3.00.",
        "qa: 1 message parked",
        '"Deploy?"',
        "dev is at its limit of $2.00 per day",
        "1 agent paused",
        "Sign it",
    ):
        assert part in said
    assert json.loads(compass("digest", "--json"))["usage"]["input_tokens"] == 2_000
    said = compass("digest", key=team.world.user().key)
    assert said.endswith("0 posts, 0 tokens, $0.00.\n\nNothing failed.\n\nNothing waits for you.\n")


@pytest.mark.parametrize("since", ["12h", "90 min ago", "3600"])
def test_history_since_some_time_has_all_of_that_and_no_more(team, compass, since):
    age(team, team.post("old"), 13 * 3_600)
    for number in range(55):
        team.post(str(number))

    found = json.loads(compass("history", "build", "--since", since, "--json"))

    assert [each["text"] for each in found] == list(map(str, range(55)))
    assert "future" in compass.invoke("history", "build", "--since", "2999-01-01").stderr
