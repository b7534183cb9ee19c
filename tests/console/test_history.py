"""Finding one's way through a long history, by pointer and by keyboard."""

from playwright.async_api import expect

from tests.console.support import in_browser


def posts(numbers):
    return [f"Post {each}" for each in numbers]


def post_many(person, channel, count):
    return [person.post(channel, text) for text in posts(range(count))]


@in_browser
async def test_a_jump_shows_what_followed_and_leads_on_to_new_posts(console, world):
    admin, channel = world.admin, world.channel("plans")
    hit = post_many(admin, channel, 130)[20]
    page = await console.open(admin, '/search?q="Post 20"')
    texts, later = page.locator("#history .prose"), page.get_by_role("link", name="Later messages")

    await page.get_by_role("link", name="#plans").click()
    await expect(page.locator(f"#message-{hit.id}")).to_be_focused()
    await expect(texts).to_have_text(posts(range(15, 65)))
    await expect(page.get_by_text("Post 21")).to_be_in_viewport()

    await later.click()
    await expect(texts).to_have_text(posts(range(15, 115)))
    await expect(page.get_by_text("Post 64")).to_be_in_viewport()
    await page.get_by_role("link", name="Earlier messages").click()
    await expect(texts).to_have_text(posts(range(115)))
    await later.click()
    await expect(texts).to_have_text(posts(range(130)))
    await expect(later).to_have_count(0)

    admin.post(channel, "Post 130")
    await page.get_by_role("button", name="New messages").click()
    for number in range(131, 134):
        admin.post(channel, f"Post {number}")
        await expect(page.get_by_text(f"Post {number}")).to_be_in_viewport()
    await expect(texts).to_have_text(posts(range(84, 134)))

    await page.reload()
    await page.locator("#draft").fill("From back here")
    await page.keyboard.press("Enter")
    await expect(texts.last).to_have_text("From back here")
    await expect(texts.last).to_be_in_viewport()


@in_browser
async def test_a_long_stretch_lets_go_of_its_far_end(console, world):
    channel = world.channel("plans")
    posted = post_many(world.admin, channel, 460)
    page = await console.open(world.admin, "/")

    async def shown(query):
        url = console.url(world, f"/channels/{channel.id}?{query}")
        html = await (await page.request.get(url)).text()
        numbers = [n for n, each in enumerate(posted) if f'id="message-{each.id}"' in html]
        return numbers[0], numbers[-1], 'id="earlier"' in html, 'id="later"' in html

    assert await shown(f"from={posted[0].id}&shown=400&grow=later") == (50, 449, True, True)
    assert await shown(f"from={posted[60].id}&grow=earlier") == (10, 409, True, True)
    assert await shown(f"at={posted[458].id}") == (410, 459, True, False)
    assert await shown("at=nothing&from=nothing&shown=x") == (410, 459, True, False)


@in_browser
async def test_the_history_is_one_tab_stop_and_arrows_reach_its_messages(console, world):
    channel = world.channel("plans")
    for number in range(5):
        world.admin.post(channel, f"https://example.com/{number}")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    history, box = page.locator("#history"), page.locator("#draft")

    await box.press("Shift+Tab")
    await expect(history).to_be_focused()
    await page.keyboard.press("Tab")
    await expect(box).to_be_focused()

    await history.press("ArrowUp")
    await page.keyboard.press("ArrowUp")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("button", name="Reply", exact=True)).to_be_focused()
    await page.get_by_role("link", name="https://example.com/3").press("Tab")
    await expect(box).to_be_focused()
