"""Reports of usage, and limits on subtrees."""

import json
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from compass.rates import KINDS
from compass.v1 import oversight_pb2 as pb
from compass_client import Client, InvalidArgument, Runner
from compass_core.store.budgets import usage
from compass_core.store.delivery import inboxes, sweeps
from tests.delivery.helpers import make_team, move, owed, query, routed
from tests.oversight.test_loops import notices
from tests.sdk.support import Script
from tests.support.errors import refused
from tests.support.waiting import eventually, wait_until

DAY = 86_400


def limit(team, agent="lead", period=DAY, **amounts):
    rates = [{"kind": KINDS[k], "amount": n, "period_seconds": period} for k, n in amounts.items()]
    return team.admin.SetLimits(agent_handle=agent, rates=rates).limits


def end_periods(team):
    query(team.world, "UPDATE limits SET ends_at = now() RETURNING 1")


def explained(team, message, agent):
    receipts = team.admin.GetReceipts(message_id=message.id, agent_handle=agent.ref).receipts
    assert receipts[0].state == pb.RECEIPT_STATE_PAUSED
    return receipts[0].explanation


async def test_usage_over_time_puts_each_report_in_one_subtree(team, admin):
    async def series(agent=""):
        found = await admin.get_usage(since=2.5 * 3_600, agent=agent, step=3_600)
        return [
            (each.agent_name.split("/")[-1], [point.usage.cost_usd for point in each.points])
            for each in found.series
        ]

    team.dev.ReportUsage(cost_usd=100, client_request_id="earlier")
    query(team.world, "UPDATE usage_reports SET at = now() - interval '1 hour'")
    team.dev.ReportUsage(cost_usd=20, client_request_id="later")
    team.lead.ReportUsage(cost_usd=30, client_request_id="own")
    for number in range(1, 9):
        team.world.agent(f"root{number}").ReportUsage(cost_usd=number, client_request_id="1")

    assert await series("lead") == [("dev", [100, 20]), ("lead", [30])]
    move(team.dev, None)
    roots = [(f"root{number}", [number]) for number in range(8, 2, -1)]
    assert await series() == [("lead", [100, 50]), *roots, ("", [3])]
    with pytest.raises(InvalidArgument, match="1,000 steps"):
        await admin.get_usage(step=60)


async def test_usage_is_summed_by_agent_subtree_and_model(team, admin, runner):
    await runner.add(script := Script(), team.dev.key)
    team.post("work")
    turn = await script.turn()
    await turn.report_usage(model="big", input_tokens=1_000, output_tokens=200, cost_usd=0.1)
    await turn.report_usage(model="small", input_tokens=10, output_tokens=None, cost_usd=0.2)
    for _ in range(2):
        team.lead.ReportUsage(model="big", output_tokens=5, cost_usd=1, client_request_id="once")
    move(team.dev, None)

    found = await admin.get_usage(since=timedelta(hours=1))

    assert (found.total.reports, found.total.cost_usd) == (3, 1.3)
    assert [
        (a.agent_name.split("/")[1], a.own.cost_usd, a.subtree.cost_usd) for a in found.agents
    ] == [
        ("lead", 1, 1.3),
        ("dev", 0.3, 0.3),
    ]
    assert [(m.model, m.usage.input_tokens, m.usage.output_tokens) for m in found.models] == [
        ("big", 1_000, 205),
        ("small", 10, 0),
    ]
    assert (await admin.get_usage(since=0)).total.reports == 0
    assert team.dev.GetUsage().total.cost_usd == 0.3
    assert team.qa.GetUsage(agent_handle="lead").total.reports == 0
    assert team.world.user().GetUsage().total.reports == 0
    with pytest.raises(InvalidArgument, match="cost"):
        await turn.report_usage(cost_usd=float("nan"))


def test_the_command_shows_each_sum(team, compass):
    team.dev.ReportUsage(model="big", input_tokens=1_200, output_tokens=15, cost_usd=1.3)

    first, *rest = (
        compass("usage", "--since", "12h").replace(f"{team.admin.handle}/", "").splitlines()
    )

    assert first.endswith(": 1,215 tokens, $1.30.")
    assert [line.split() for line in rest if line[:1].islower()] == [
        ["dev", "1,200", "15", "$1.30", "1,215", "$1.30"],
        ["lead", "0", "0", "$0.00", "1,215", "$1.30"],
        ["big", "1,200", "15", "$1.30"],
    ]


def test_old_reports_are_pruned(team):
    team.dev.ReportUsage(cost_usd=1)
    query(team.world, "UPDATE usage_reports SET at = at - interval '2 days' RETURNING 1")
    team.dev.ReportUsage(cost_usd=2)

    with team.world.fleet.database.transaction(team.world.id) as conn:
        assert team.world.id in usage.workspaces_to_prune(conn, timedelta(days=1))
        assert usage.prune(conn, timedelta(days=1), 10) == 1
    assert team.admin.GetUsage().total.cost_usd == 2


@pytest.mark.parametrize("way_out", ["period", "raise", "clear", "move", "retire"])
def test_at_a_limit_mail_waits_until_there_is_a_way_out(team, listen, way_out):
    stream = listen(team.dev)
    limit(team, cost=1)
    for _ in range(10):
        team.qa.ReportUsage(cost_usd=0.1)
    stream.end(team.dev, stream.begin(team.dev))
    message = team.admin.post(team.dev.home_channel_id, "@dev wait")
    routed(team.world)

    assert owed(team.dev) == []
    assert "the limit of $1.00 per day on @lead" in explained(team, message, team.dev)
    with team.world.fleet.database.transaction(team.world.id) as conn:
        assert inboxes.agents_with_mail_due(conn, [team.dev.id]) == []
        assert not sweeps.unoffered_mail(conn, [team.dev.id], timedelta())

    {
        "period": lambda: end_periods(team),
        "raise": lambda: limit(team, cost=2),
        "clear": lambda: team.admin.SetLimits(agent_handle="lead", clear=[KINDS["cost"]]),
        "move": lambda: move(team.dev, None),
        "retire": lambda: team.admin.RetireAgent(agent_handle="lead"),
    }[way_out]()

    (got,) = stream.take(team.dev, 1)
    assert (got.text, got.redelivered) == ("@dev wait", False)


def test_the_owner_is_told_once_at_four_fifths_and_once_at_the_limit(team):
    limit(team, tokens=100)
    team.dev.ReportUsage(input_tokens=79)
    team.dev.ReportUsage(output_tokens=1)
    (warning,) = wait_until(lambda: notices(team.admin))
    assert "80% or more of its limit of 100 tokens per day: 80 tokens" in warning

    for tokens in 5, 15, 50:
        team.qa.ReportUsage(input_tokens=tokens)

    wait_until(lambda: len(notices(team.admin)) > 1)
    wait_until(lambda: query(team.world, "SELECT due_percent FROM limits") == [(0,)])
    assert ["has reached" in each for each in notices(team.admin)] == [True, False]


def test_a_new_limit_starts_from_the_reports_of_its_period(team):
    team.dev.ReportUsage(cost_usd=3)

    (found,) = limit(team, cost=2)

    assert (found.used, found.reached) == (3, True)


def test_posts_past_a_limit_are_held_and_go_in_order(team, compass):
    outsider = team.world.agent("outsider")
    channel = team.world.channel("out", [team.dev, team.qa, outsider])
    team.admin.UpdateChannelMembers(channel_id=channel.id, subscribe_handles=["outsider"])
    limit(team, posts=3)

    posted = [(team.dev, team.qa)[n % 2].post(channel, str(n)) for n in range(8)]
    team.admin.post(channel, "person")
    routed(team.world)

    assert owed(outsider) == ["0", "1", "2", "person"]
    assert "over a limit on posts" in explained(team, posted[3], outsider)
    assert compass("paused").count("over a limit on posts") == 5
    end_periods(team)
    wait_until(lambda: owed(outsider)[4:] == ["3", "4", "5"])
    limit(team, posts=100)
    team.dev.post(channel, "8")
    wait_until(lambda: len(owed(outsider)) == 10)
    assert [each for each in owed(outsider)[7:] if each != "7"] == ["6", "8"]


def test_a_job_goes_past_a_worker_that_is_at_its_limit(team):
    outsider = team.world.agent("outsider")
    handles = ["dev", "outsider"]
    queue = team.admin.CreateChannel(name="jobs", queue=True, member_handles=handles).channel
    team.admin.UpdateChannelMembers(channel_id=queue.id, subscribe_handles=handles)
    limit(team, turns=1)
    team.qa.BeginTurn()
    job = team.admin.post(queue, "job")

    assert owed(team.dev) == []
    assert "the limit of 1 turn per day on @lead" in explained(team, job, team.dev)
    assert owed(outsider) == ["job"]


def test_no_agent_sheds_a_limit(world):
    team = make_team(world)
    top, outsider = world.agent("top"), world.agent("outsider")
    move(team.lead, top)
    world.admin.SetSpawnAllowance(agent_handle="dev", allowance=1)
    limit(team, tokens=10)

    for call, fields in (
        (team.dev.ReparentAgent, {"agent_handle": "dev"}),
        (outsider.ReparentAgent, {"agent_handle": "dev", "new_parent_handle": "outsider"}),
        (team.dev.CreateAgent, {"handle": "free"}),
        (top.RetireAgent, {"agent_handle": "lead"}),
    ):
        with refused("FAILED_PRECONDITION", "limit"):
            call(**fields)
    with refused("PERMISSION_DENIED"):
        team.lead.SetLimits(agent_handle="lead", clear=[KINDS["tokens"]])
    team.lead.ReparentAgent(agent_handle="lead")
    made = team.dev.SpawnAgent(handle="kid")
    type(top)(world, made.secret, made.account, world.admin).ReportUsage(input_tokens=10)
    assert team.dev.ListLimits(agent_handle="dev").limits[0].reached


@pytest.mark.parametrize(
    ("typed", "amount", "seconds"),
    [
        ("20/day", 20, DAY),
        ("$1,500.50 per month", 1_500.5, 30 * DAY),
        ("2M/d", 2e6, DAY),
        ("1.1k / 12h", 1_100, DAY / 2),
        (".5/Hour", 0.5, 3_600),
    ],
)
def test_rates_are_read_as_people_type_them(team, compass, typed, amount, seconds):
    (found,) = json.loads(compass("limit", "@lead", "--cost", typed, "--json"))

    assert (found["rate"]["amount"], found["rate"]["period_seconds"]) == (amount, seconds)


def test_limits_are_shown_cleared_and_checked(team, compass):
    compass("limit", "lead", "--posts", "60/min", "--turns", "500/day", "--tokens", "2M/day")

    assert "2,000,000 tokens per day" in compass("limit", "dev")
    assert "turns" not in compass("limit", "lead", "--turns", "none")
    for typed, cause in ("20", "not a rate"), ("0/day", "stop the"), ("1,5/day", "not a rate"):
        assert cause in compass.invoke("limit", "lead", "--cost", typed).stderr
    assert compass("limit", "lead", "--clear") == "No limit binds @lead.\n"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["turns", "tokens"])
@pytest.mark.parametrize("has_redis", [True, False])
async def test_a_limit_is_overshot_by_at_most_a_turn_of_each_agent(own_fleet, kind, has_redis):
    own_fleet.start_all()
    nodes = [own_fleet.start_api() for _ in range(3)]
    team = make_team(own_fleet.world())
    agents = [team.dev, team.qa, *(team.world.agent(f"w{n}", team.lead) for n in range(4))]
    for agent in agents:
        for number in range(30):
            team.admin.post(agent.home_channel_id, str(number))
    routed(team.world)
    limit(team, **{kind: 40})
    if not has_redis:
        own_fleet.redis.kill()
    handled = []

    async def handle(turn):
        handled.extend(each.id for each in turn.deliveries)
        if kind == "tokens":
            await turn.report_usage(input_tokens=1)

    def is_at_rest():
        running = query(team.world, "SELECT FROM turns WHERE outcome IS NULL")
        return not running and team.admin.ListLimits().limits[0].reached

    async with AsyncExitStack() as stack:
        for number, agent in enumerate(agents):
            client = await stack.enter_async_context(Client(nodes[number % 3].address, agent.key))
            await (await stack.enter_async_context(Runner(client))).add(handle, max_messages=1)
        await eventually(is_at_rest, timeout=30)
        # Every node has looked at the limit since, if it has served an agent outside it.
        for number, node in enumerate(nodes):
            outsider = team.world.agent(f"outsider{number}")
            client = await stack.enter_async_context(Client(node.address, outsider.key))
            await (await stack.enter_async_context(Runner(client))).add(script := Script())
            team.admin.post(outsider.home_channel_id, "marker")
            await script.handle()

        assert 40 <= len(handled) <= 40 + len(agents)

        team.admin.SetLimits(agent_handle="lead", clear=[KINDS[kind]])
        await eventually(lambda: len(set(handled)) == 180, timeout=30)
        assert len(handled) == 180
