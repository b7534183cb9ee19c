"""The Inbox's digest, and usage."""

from playwright.async_api import expect

from compass.v1.budgets_pb2 import UsageSeries
from compass_web.console.pages.agents.usage_chart import Piece, chart
from tests.console.support import in_browser
from tests.delivery.helpers import make_team, query


@in_browser
async def test_the_inbox_counts_from_the_last_visit_and_a_live_update_is_none(console, world):
    scout = world.agent("scout")
    scout.ReportUsage(input_tokens=1, cost_usd=1, client_request_id="before")
    page = await console.open(world.admin, "/fleet")
    inbox, digest = page.locator("#nav").get_by_role("link", name="Inbox"), page.locator("#digest")
    await inbox.click()
    await expect(digest).to_contain_text("In the last 24h")
    await expect(digest).to_contain_text("1 token and $1.00")

    await page.locator("#nav").get_by_role("link", name="Fleet").click()
    await expect(digest).to_have_count(0)
    scout.ReportUsage(input_tokens=20, cost_usd=2, client_request_id="away")
    await inbox.click()
    await expect(digest).to_contain_text("Since your last visit")
    await expect(digest).to_contain_text("20 tokens and $2.00")

    scout.ReportUsage(input_tokens=300, cost_usd=4, client_request_id="here")
    world.admin.SetAgentPaused(agent_handle="scout", paused=True)
    await expect(page.locator("#held")).to_be_visible()
    await expect(digest).to_contain_text("320 tokens and $6.00")
    await digest.get_by_role("link", name="24h").click()
    await expect(digest).to_contain_text("321 tokens and $7.00")
    await digest.get_by_role("link", name="Last visit").click()
    await expect(digest).to_contain_text("320 tokens and $6.00")

    await page.locator("#nav").get_by_role("link", name="Fleet").click()
    await expect(digest).to_have_count(0)
    await page.go_back()
    await expect(digest).to_contain_text("320 tokens and $6.00")

    await page.reload()
    await expect(digest).to_contain_text("300 tokens and $4.00")


@in_browser
async def test_the_inbox_has_an_admin_approve_an_allowance(console, world):
    member = world.user()
    world.agent("lead", owner=member)
    member.SetSpawnAllowance(agent_handle="lead", allowance=3)
    page = await console.open(world.admin)

    await page.get_by_role("button", name="Approve").click()

    await expect(page.locator("#allowances")).to_have_count(0)
    assert member.ListSpawnAllowances().allowances[0].approved == 3


@in_browser
async def test_usage_is_drawn_over_time_by_subtree(console, world):
    team, solo = make_team(world), world.agent("solo")
    team.dev.ReportUsage(model="<b>big", input_tokens=100, cost_usd=4, client_request_id="1")
    query(world, "UPDATE usage_reports SET at = now() - interval '3 hours'")
    for agent, cost in (team.lead, 2), (solo, 1):
        agent.ReportUsage(output_tokens=10, cost_usd=cost, client_request_id="1")
    page = await console.open(world.admin, "/usage")
    rows, pieces = page.locator("#subtrees tbody tr"), page.locator("#chart rect title")

    await expect(rows).to_have_text(["lead110$6.00", "solo10$1.00"])
    assert sorted(await pieces.all_text_contents()) == ["lead: $2.00", "lead: $4.00", "solo: $1.00"]
    await expect(page.locator("#by-model")).to_contain_text("<b>big")
    await console.audit(page)

    await rows.get_by_role("link", name="lead").click()
    await expect(rows).to_have_text(["dev100$4.00", "lead itself10$2.00"])
    await page.get_by_role("link", name="Tokens").click()
    await expect(pieces).to_have_text(["dev: 100", "lead itself: 10"])


def test_the_bars_of_a_step_are_stacked():
    series = [
        UsageSeries(points=[{"at_unix_ms": 2, "usage": {"cost_usd": cost}}]) for cost in (4, 2)
    ]

    drawn = chart(series, [1, 2], lambda used: used.cost_usd)

    assert drawn.grid == [8, 6, 4, 2, 0]
    assert [bar.pieces for bar in drawn.bars] == [[], [Piece(0, 4, 50, 50), Piece(1, 2, 25, 25)]]
    assert chart(series, [1, 2], lambda used: used.input_tokens) is None
