from datetime import UTC, datetime

from playwright.async_api import expect

from tests.console.network import delayed, dropped
from tests.console.support import in_browser

pytestmark = in_browser


def waiting(person):
    return person.ListScheduledPosts().scheduled


async def begin(console, world, to, text):
    page = await console.open(world.admin, "/schedules", timezone_id="Asia/Tokyo")
    await page.get_by_role("button", name="Schedule a post").click()
    await page.get_by_label("To", exact=True).fill(to)
    await page.get_by_role("textbox", name="Message").fill(text)
    return page, page.get_by_role("button", name="Schedule", exact=True)


async def test_a_schedule_keeps_the_browsers_zone_and_is_made_once(console, world):
    channel = world.channel("plans")
    page, send = await begin(console, world, "#plans", "Write the <b>report</b>")
    await page.get_by_label("Again and again").check()
    await page.get_by_label("Cron expression").fill("mornings")
    await send.click()
    await expect(page.get_by_role("alert")).to_contain_text("five fields")
    await console.audit(page)

    await page.get_by_label("Cron expression").fill("0 8 1 1 *")
    async with dropped(page, "**/schedules"):
        await send.click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await send.click()
    await expect(page.get_by_role("dialog")).to_be_hidden()
    row = page.locator("#scheduled li")
    for text in "0 8 1 1 * · Asia/Tokyo", "to #plans", "Write the <b>report</b>":
        await expect(row).to_contain_text(text)
    (made,) = waiting(world.admin)
    assert (made.message.channel_id, made.time_zone) == (channel.id, "Asia/Tokyo")
    await console.audit(page)

    page.on("dialog", lambda dialog: dialog.accept())
    await row.get_by_role("button", name="Cancel").click()
    await expect(page.get_by_text("Nothing is scheduled")).to_be_visible()
    assert not waiting(world.admin)


async def test_a_post_waits_for_a_time_in_the_zone_that_was_typed(console, world):
    colleague = world.user()
    year = datetime.now(UTC).year + 1
    page, send = await begin(console, world, f"@{colleague.handle}", "Happy new year")
    await send.click()
    await expect(page.get_by_role("alert")).to_contain_text("has no time")
    await page.get_by_label("Day and time").fill("2020-01-01T09:00")
    await send.click()
    await expect(page.get_by_role("alert")).to_contain_text("has passed in Asia/Tokyo")
    await page.get_by_label("Day and time").fill(f"{year}-01-31T09:00")
    await page.get_by_label("Time zone").fill("Mars")
    await send.click()
    await expect(page.get_by_role("alert")).to_contain_text("no time zone 'Mars'")

    await page.get_by_label("Time zone").fill("america/new york")
    async with delayed(page, "**/schedules") as held:
        await send.click()
        await held.wait()
        await send.click()
    await expect(page.locator("#scheduled li")).to_contain_text(
        f"to the DM with {colleague.handle}"
    )
    (made,) = waiting(world.admin)
    assert made.message.at_unix_ms == datetime(year, 1, 31, 14, tzinfo=UTC).timestamp() * 1_000


async def test_the_waiting_posts_of_ones_agents_are_listed_soonest_first(console, world):
    scout = world.agent("scout")
    for text, hours, reminder in ("Second", 2, True), ("First", 1, False):
        post = {"channel_id": scout.home_channel_id, "blocks": [{"text": text}]}
        scout.SchedulePost(post=post, delay_ms=hours * 3_600_000, reminder=reminder)
    page = await console.open(world.admin, "/schedules")
    await expect(page.locator("#scheduled li")).to_contain_text(
        ["scout to #scout First", "scout as a reminder Second"], use_inner_text=True
    )
