from playwright.async_api import expect

from compass.v1.oversight_pb2 import LatencyPoint, PausedPost
from compass_core.store.oversight import fleet_health
from compass_web.console.pages.agents.latency_chart import Series, chart
from compass_web.console.pages.agents.loops import gather_loops
from tests.console.agent_support import accept_confirmations, hold_a_loop
from tests.console.support import in_browser
from tests.delivery.helpers import query

LONGEST = "w" * 64


@in_browser
async def test_the_fleet_page_shows_what_waits_and_resumes_it(console, world):
    ping, _ = hold_a_loop(world)
    idle = world.agent("idle")
    world.admin.SetAgentPaused(agent_handle="idle", paused=True)
    world.admin.post(idle.home_channel_id, "wake up")
    with world.fleet.database.transaction(world.id) as conn:
        fleet_health.record_latency(conn, {(1, 2): 1_000_000})

    page = await console.open(world.admin, "/fleet")

    await expect(page.locator("#latency")).to_contain_text("1.99 s")
    await expect(page.get_by_role("img", name="p50 1.5 s, p99 1.99 s")).to_be_visible()
    await expect(page.locator("#behind")).to_contain_text("idle paused 1")
    await expect(page.locator("#oldest")).to_contain_text("waits for idle")
    await expect(page.locator("#paused strong")).to_have_text("1")
    await expect(page.locator("#loops")).to_contain_text("2 posts held after 2 hops in #court")
    await expect(page.locator("#loops")).to_contain_text(f"Owned by @{world.admin.handle}")
    await console.audit(page)
    for panel in page.locator("#loops"), page.locator("#held"):
        await panel.get_by_role("button", name="Resume").click()
        await expect(panel.get_by_role("button", name="Resume")).to_have_count(0)
    assert [each.message.author_handle for each in ping.fetch(5_000).deliveries] == ["pong"]
    assert len(idle.fetch(5_000).deliveries) == 1


@in_browser
async def test_the_longest_handle_leaves_the_numbers_in_their_cards(console, world):
    agent = world.agent(LONGEST, owner=world.user())
    agent.owner.post(agent.home_channel_id, "wake up")
    page = await console.open(world.admin, "/fleet")
    accept_confirmations(page)
    await page.get_by_role("button", name="Stop all").click()
    await expect(page.locator("#behind")).to_contain_text(f"{LONGEST} stopped 1")

    for width in 1280, 390:
        await page.set_viewport_size({"width": width, "height": 800})
        assert await page.locator("main .card, main .page").evaluate_all(
            "parts => parts.every((each) => each.scrollWidth <= each.clientWidth)"
        )

    await page.get_by_role("button", name="Resume all").click()
    await expect(page.locator("#behind")).to_contain_text("offline")
    assert not query(world, "SELECT FROM accounts WHERE paused")


def test_posts_are_of_one_loop_if_they_share_a_channel_or_a_chain():
    places = ("a", "1"), ("b", "2"), ("c", "3"), ("b", "1"), ("a", "4")
    posts = [PausedPost(channel_id=c, root_message_id=r, over_budget=True) for c, r in places]

    loops = gather_loops([*posts, PausedPost(channel_id="d", over_limit=True)])

    assert [[each.channel_id for each in loop] for loop in loops] == [["a", "b", "b", "a"], ["c"]]


def test_the_chart_leaves_a_gap_for_a_quiet_minute():
    busy = LatencyPoint(p50_seconds=0.002, p99_seconds=0.007)

    drawn = chart([busy, busy, LatencyPoint(), busy])

    assert drawn.labels == ["8 ms", "6 ms", "4 ms", "2 ms", "0"]
    assert drawn.p50 == Series(line="M12.50,75.00 37.50,75.00", dots="M87.50,75.00h0")
    assert chart([LatencyPoint()]) is None
