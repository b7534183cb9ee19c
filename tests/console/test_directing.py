"""An agent's status, and what a person can do about it."""

from playwright.async_api import expect

from compass.rates import KINDS
from compass.v1 import identity_pb2
from tests.console.agent_support import accept_confirmations, hold_a_loop, park, posts_of
from tests.console.network import delayed
from tests.console.support import in_browser
from tests.delivery.helpers import make_team, routed


def paused(world):
    return {each.handle for each in world.admin.ListAccounts().accounts if each.agent.paused}


def limits(world):
    return {
        (each.rate.kind, each.rate.amount, each.rate.period_seconds)
        for each in world.admin.ListLimits().limits
    }


@in_browser
async def test_every_page_gives_an_agent_the_same_true_status(console, world):
    admin, (ping, _) = world.admin, hold_a_loop(world)
    labels = "suspended", "no access", "paused", "stopped", "at a limit"
    agents = {label: world.agent(f"agent{n}") for n, label in enumerate(labels)}
    admin.SetAgentSuspended(agent_handle="agent0", suspended=True)
    admin.SetAgentGrant(agent_handle="agent1", level=identity_pb2.GRANT_LEVEL_NONE)
    admin.SetAgentPaused(agent_handle="agent2", paused=True)
    admin.StopAgents(agent_handle="agent3")
    rate = {"kind": KINDS["cost"], "amount": 1, "period_seconds": 3_600}
    admin.SetLimits(agent_handle="agent4", rates=[rate])
    agents["at a limit"].ReportUsage(cost_usd=1, client_request_id="1")
    agents["held in a loop"] = ping
    page = await console.open(admin)
    await expect(page.locator("#held")).to_contain_text("limit of $1.00 per hour on @agent4")
    await expect(page.locator("#loops .item")).to_have_count(1)
    await console.audit(page)

    lists = {"/": "held", "/fleet": "held", "/agents": "agent", "/workspace/agents": "agent"}
    for path, row in lists.items():
        await page.goto(console.url(world, path))
        for label, agent in agents.items():
            await expect(page.locator(f"main #{row}-{agent.id} .badge").first).to_have_text(label)
    for label, agent in agents.items():
        await page.goto(console.url(world, f"/agent/{agent.id}"))
        await expect(page.locator("#status")).to_have_text(label)
    await expect(page.locator("#loops")).to_contain_text("held after 2 hops in #court")
    await expect(page.locator("#backlog")).not_to_contain_text("owed nothing")
    await console.audit(page)


@in_browser
async def test_a_parked_message_says_why_and_a_double_click_retries_only_it(console, world):
    scout = world.agent("scout")
    dm = world.admin.OpenDM(peer_handle=scout.ref).channel.id
    _, second = park(scout, dm, ["one", "two"])
    page = await console.open(world.admin)
    sent, rows = posts_of(page), page.locator("#parked .item")
    await expect(rows.first).to_contain_text(f"From @{world.admin.handle} in the DM with scout")
    await expect(rows.first).to_contain_text("Rejected: Cannot parse it")

    # The second click lands once the next row has taken the first one's place.
    await rows.first.get_by_role("button", name="Retry").click()
    await expect(rows).to_have_count(1)
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    assert [each.message_id for each in world.admin.ListParked().messages] == [second]

    async with delayed(page, "**/parked/retry") as held:
        await rows.get_by_role("button", name="Retry").dblclick()
        await held.wait()
    await expect(rows).to_have_count(0)
    assert len(sent) == 2

    # As after a lost answer.
    url, origin = console.url(world, "/parked/retry"), {"Origin": console.origin}
    assert (await page.request.post(url, form=sent[1], headers=origin)).ok


@in_browser
async def test_pause_acts_once_and_resume_does_not_hide_the_paused_reports(console, world):
    team = make_team(world)
    page = await console.open(world.admin, f"/agent/{team.lead.id}")
    sent, resume = posts_of(page), page.get_by_role("button", name="Resume", exact=True)

    async with delayed(page, "**/agent/pause") as held:
        await page.get_by_role("button", name="Pause", exact=True).dblclick()
        await held.wait()
    await expect(resume).to_be_visible()
    assert (len(sent), paused(world)) == (1, {"lead"})

    await page.get_by_role("button", name="Pause all").click()
    await expect(page.locator("#paused-below")).to_contain_text("2 of 2 agents")
    await resume.click()
    await expect(page.locator("#toasts")).to_contain_text("Still paused under it: 2 agents")
    await expect(page.locator("#status")).to_have_text("offline")
    await page.get_by_role("button", name="Resume all").click()
    await expect(page.locator("#paused-below")).to_have_count(0)
    assert paused(world) == set()


@in_browser
async def test_a_turn_is_cancelled_once_and_a_subtree_is_stopped(console, world):
    team = make_team(world)
    first = world.admin.post(team.lead.home_channel_id, "first")
    routed(world)
    team.lead.BeginTurn(message_ids=[first.id])
    page = await console.open(world.admin, f"/agent/{team.lead.id}")
    accept_confirmations(page)
    await expect(page.locator("#status")).to_have_text("working")

    async with page.expect_request("**/agent/cancel") as cancel:
        await page.get_by_role("button", name="Cancel turn").click()
    await expect(page.locator("#parked")).to_contain_text(f"Cancelled by {world.admin.handle}")
    team.lead.BeginTurn()
    await page.request.fetch(await cancel.value, headers=await (await cancel.value).all_headers())
    assert world.admin.PeekInbox(agent_handle="lead").turn_began_at_unix_ms

    await page.get_by_role("button", name="Stop all").click()
    await expect(page.locator("#status")).to_have_text("stopped")
    assert paused(world) == {"lead", "dev", "qa"}
    assert not world.admin.PeekInbox(agent_handle="lead").turn_began_at_unix_ms


@in_browser
async def test_a_long_backlog_and_many_parked_messages_can_be_seen_whole(console, world):
    scout = world.agent("scout")
    park(scout, scout.home_channel_id, ["poison"] * 11)
    for number in range(37):
        world.admin.post(scout.home_channel_id, f"job {number}")
    routed(world)
    page = await console.open(world.admin, f"/agent/{scout.id}")

    await page.locator("#backlog").get_by_role("link", name="Show 27 more").click()
    await expect(page.locator("#backlog .clamp")).to_have_text([f"job {n}" for n in range(37)])
    await page.go_back()
    await page.locator("#parked").get_by_role("link", name="Show 1 more").click()
    await expect(page.get_by_role("button", name="Retry")).to_have_count(11)


@in_browser
async def test_limits_are_set_and_cleared_without_undoing_anothers_change(console, world):
    team = make_team(world)
    page = await console.open(world.admin, f"/agent/{team.dev.id}/settings")
    save, tokens = page.get_by_role("button", name="Save limits"), page.locator("#limit-tokens")
    await tokens.fill("plenty")
    await page.locator("#limit-cost").fill("$0.50")
    await save.click()
    await expect(page.get_by_role("alert")).to_contain_text("'plenty' is no limit on tokens")

    theirs = {"kind": KINDS["turns"], "amount": 5, "period_seconds": 90}
    world.admin.SetLimits(agent_handle="dev", rates=[theirs])
    await tokens.fill("2M")
    await page.get_by_label("Period for tokens").select_option("per hour")
    await save.click()
    await expect(tokens).to_have_value("2,000,000")
    others = {(KINDS["turns"], 5, 90), (KINDS["tokens"], 2e6, 3_600)}
    assert limits(world) == {*others, (KINDS["cost"], 0.5, 86_400)}
    await console.audit(page)

    await page.locator("#limit-cost").clear()
    await save.click()
    await expect(page.locator("#limits tbody tr")).to_have_count(2)
    assert limits(world) == others


@in_browser
async def test_an_agent_is_moved_and_given_its_attention_and_hop_budget(console, world):
    team = make_team(world)
    page = await console.open(world.admin, f"/agent/{team.dev.id}")
    await page.get_by_role("link", name="Move").click()
    parent, toasts = page.locator("#agent-parent"), page.locator("#toasts")

    await parent.fill("dev")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("cannot move under")
    await parent.fill("@qa")
    await page.keyboard.press("Enter")
    await expect(toasts).to_contain_text("now under @qa")
    await page.get_by_label("A turn starts on").select_option("mentions")
    await expect(toasts).to_contain_text("attention is saved")
    await page.get_by_label("Hop budget").fill("20")
    await page.keyboard.press("Enter")
    await expect(toasts).to_contain_text("budget is saved")

    (dev,) = [each.agent for each in world.admin.ListAccounts().accounts if each.handle == "dev"]
    assert (dev.parent_agent_id, dev.mentions_only, dev.hop_budget) == (team.qa.id, True, 20)


@in_browser
async def test_an_admin_directs_an_unseen_agent_and_a_member_no_others(console, world):
    member, stranger = world.user(), world.user()
    theirs = world.agent("theirs", owner=member)
    page = await console.open(world.admin, f"/agent/{theirs.id}")
    await page.get_by_role("link", name="Pause, stop or limit it").click()
    await page.get_by_role("button", name="Pause", exact=True).click()
    await expect(page.locator("#standing")).to_contain_text("is paused")

    page = await console.open(stranger)
    assert (await page.goto(console.url(world, f"/agent/{theirs.id}"))).status == 404
    member.CreateChannel(name="shared", member_handles=[theirs.ref, stranger.ref])
    await page.reload()
    await expect(page.locator("#status")).to_have_text("paused")
    await expect(page.locator("main").get_by_role("button")).to_have_text(["Send a direct message"])
    assert (await page.goto(console.url(world, f"/agent/{theirs.id}/settings"))).status == 403


@in_browser
async def test_a_setting_conflicts_with_anothers_change_and_not_with_its_own(console, world):
    scout = world.agent("scout")
    page = await console.open(world.admin, f"/agent/{scout.id}/settings")
    cost, hops = page.locator("[name=cost]"), page.get_by_label("Hop budget")

    async with delayed(page, "**/limits") as held:
        await cost.fill("3000")
        await cost.press("Enter")
        await held.wait()
        await cost.fill("4000")
        await cost.press("Enter")
    await expect(cost).to_have_value("4,000")

    await hops.fill("5")
    world.admin.SetHopBudget(agent_handle="scout", hops=9)
    await hops.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("is now: 9")


@in_browser
async def test_receipts_name_what_hinders_an_agent_and_its_page_why_it_fails(console, world):
    team = make_team(world)
    message = team.post("@dev @qa work")
    routed(world)
    world.admin.SetAgentSuspended(agent_handle="qa", suspended=True)
    turn_id = team.dev.BeginTurn(message_ids=[message.id]).turn_id
    team.dev.EndTurn(turn_id=turn_id, failed=True, reason="<b>KeyError</b>")

    path = f"/channels/{team.channel.id}?panel=receipts&message={message.id}"
    page = await console.open(world.admin, path)
    await expect(page.locator(f"#receipt-{team.qa.id} .badge")).to_have_text("suspended")

    await page.goto(console.url(world, f"/agent/{team.dev.id}"))
    await expect(page.locator("main")).to_contain_text("failed its last turn (<b>KeyError</b>)")
