from playwright.async_api import expect

from compass.v1.oversight_pb2 import LatencyPoint
from compass_core.store.oversight import fleet_health
from compass_web.console.latency_chart import Series, chart
from tests.console.support import in_browser
from tests.delivery.helpers import routed


@in_browser
async def test_the_fleet_page_shows_what_waits_and_resumes_it(console, world):
    ping, pong, idle = world.agent("ping"), world.agent("pong"), world.agent("idle")
    channel = world.channel("court", subscribe=[ping, pong])
    world.admin.SetHopBudget(agent_handle="pong", hops=1)
    world.admin.post(channel, "serve")
    for agent in ping, pong:
        routed(world)
        agent.Ack(message_ids=[each.message.id for each in agent.fetch().deliveries])
        agent.post(channel, "back")
    world.admin.SetAgentPaused(agent_handle="idle", paused=True)
    world.admin.post(idle.home_channel_id, "wake up")
    with world.fleet.database.transaction(world.id) as conn:
        fleet_health.record_latency(conn, {(1, 2): 1_000_000})

    page = await console.open(world.admin, "/fleet")

    await expect(page.locator("#latency")).to_contain_text("1.99 s")
    await expect(page.get_by_role("img", name="p50 1.5 s, p99 1.99 s")).to_be_visible()
    await expect(page.locator("#behind")).to_contain_text("idle Paused 1")
    await expect(page.locator("#oldest")).to_contain_text("waits for idle")
    await expect(page.locator("#loops")).to_contain_text("pong 1 post held after 2 hops")
    for panel in page.locator("#loops"), page.locator("#paused-agents"):
        await panel.get_by_role("button", name="Resume").click()
        await expect(panel.get_by_role("button")).to_have_count(0)
    assert [each.message.author_handle for each in ping.fetch(5_000).deliveries] == ["pong"]
    assert len(idle.fetch(5_000).deliveries) == 1


def test_the_chart_leaves_a_gap_for_a_quiet_minute():
    busy = LatencyPoint(p50_seconds=0.002, p99_seconds=0.007)

    drawn = chart([busy, busy, LatencyPoint(), busy])

    assert drawn.labels == ["8 ms", "6 ms", "4 ms", "2 ms", "0"]
    assert drawn.p50 == Series(line="M12.50,75.00 37.50,75.00", dots="M87.50,75.00h0")
    assert chart([LatencyPoint()]) is None
