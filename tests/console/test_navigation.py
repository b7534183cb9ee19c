"""The rail, the switcher and the keyboard."""

import asyncio
import re

from playwright.async_api import expect

from tests.console.support import in_browser

PHONE = {"width": 390, "height": 800}


def row(page, account_or_channel):
    return page.locator(f'#tree [data-id="{account_or_channel.id}"]')


@in_browser
async def test_an_empty_fleet_leads_to_every_page(console, world):
    page = await console.open(world.admin)

    for name, path in [
        ("New agent", "/agents/new"),
        ("New channel", "/channels/new"),
        ("New direct message", "/dms/new"),
    ]:
        await page.get_by_role("treeitem", name=name).click()
        await expect(page).to_have_url(console.url(world, path))
        await expect(page.get_by_role("heading", level=1)).not_to_have_text("Not found")
    more = page.locator("#nav summary")
    for name in await page.locator("#nav .menu a").all_text_contents():
        await more.click()
        await page.locator("#nav").get_by_role("link", name=name).click()
        await expect(more).to_have_text(f"More{name}")
        await expect(page.locator("#nav .menu-items")).to_be_hidden()


@in_browser
async def test_an_archived_channel_leaves_the_sidebar_and_can_be_found_again(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin)
    await expect(row(page, channel)).to_be_visible()

    world.admin.UpdateChannel(channel_id=channel.id, archived=True)

    await expect(row(page, channel)).to_have_count(0)
    await page.keyboard.press("Control+k")
    await page.keyboard.type("archived\n")
    await expect(page.locator("main").get_by_role("link", name="plans")).to_be_visible()
    world.admin.UpdateChannel(channel_id=channel.id, archived=False)
    await expect(row(page, channel)).to_be_visible()


@in_browser
async def test_the_sidebar_says_what_hinders_an_agent_also_after_a_lost_connection(console, world):
    scout, idler = world.agent("scout"), world.agent("idler")
    world.admin.SetAgentGrant(agent_handle="idler", level="GRANT_LEVEL_NONE")
    page = await console.open(world.admin)
    await expect(row(page, idler)).to_have_accessible_name("idler · no access")
    await expect(row(page, scout)).to_have_accessible_name("scout · offline")

    world.admin.SetAgentSuspended(agent_handle="scout", suspended=True)
    await expect(row(page, scout)).to_contain_text("suspended")

    await page.context.set_offline(True)
    await expect(page.locator("#offline")).to_be_visible()
    world.admin.SetAgentSuspended(agent_handle="scout", suspended=False)
    await page.context.set_offline(False)
    await expect(row(page, scout)).to_have_accessible_name("scout · offline")
    await expect(row(page, idler)).to_have_accessible_name("idler · no access")


@in_browser
async def test_the_workspace_menu_has_one_that_was_joined_meanwhile(console, world, fleet):
    other = fleet.world()
    page = await console.open(world.admin, "/search")
    await expect(page.get_by_role("treeitem", name="New agent")).to_be_visible()

    world.admin.RedeemInvite(invite_code=other.admin.CreateInvite().invite_code)
    await page.locator(".switcher summary").click()
    await page.get_by_role("link", name=other.slug).click()

    await expect(page).to_have_url(console.url(other, "/"))


@in_browser
async def test_the_switcher_goes_to_the_best_match(console, world):
    lead = world.agent("prime-release")
    agent = world.agent("release", parent=lead)
    channel, other = world.channel("release"), world.channel("release-notes")
    dm = world.admin.OpenDM(peer_handle=(ana := world.user("ana")).handle).channel
    page = await console.open(world.admin)
    await expect(row(page, dm)).to_be_visible()

    for keys, path in [
        (["#release"], f"/channels/{channel.id}"),
        (["@Release"], f"/agent/{agent.id}"),
        (["#release", "ArrowDown"], f"/channels/{other.id}"),
        ([ana.handle], f"/channels/{dm.id}"),
        (["peop"], "/people"),
        (["new chan"], "/channels/new"),
        (["<b>no such</b>"], "/search?q=%3Cb%3Eno+such%3C%2Fb%3E"),
    ]:
        await page.keyboard.press("Control+k")
        await page.keyboard.type(keys[0])
        for key in *keys[1:], "Enter":
            await page.keyboard.press(key)
        await expect(page).to_have_url(console.url(world, path))

    await row(page, channel).focus()
    await page.keyboard.press("Meta+k")
    await expect(page.get_by_role("combobox", name="Jump to")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(row(page, channel)).to_be_focused()


@in_browser
async def test_the_switcher_draws_few_of_thousands(console, world):
    page = await console.open(world.admin)
    await expect(page.get_by_role("treeitem", name="New agent")).to_be_visible()
    rows = {f"a{n}": {"parent": "agents", "kind": "agent", "label": f"w-{n}"} for n in range(5_000)}
    update = {"rows": rows, "presence": {}, "hindered": {}, "posted": [], "changed": []}
    await page.evaluate(
        "detail => document.dispatchEvent(new CustomEvent('live:update', {detail}))", update
    )

    await page.keyboard.press("Control+k")
    await page.keyboard.type("@w-")

    await expect(page.locator("#jump-note")).to_contain_text("4,950 more")
    await expect(page.locator("#jump [role=option]")).to_have_count(52)
    await page.keyboard.type("4999")
    await expect(page.get_by_role("option", selected=True)).to_contain_text("w-4999")


@in_browser
async def test_the_composer_is_a_key_or_two_tabs_away(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    draft = page.locator("#draft")

    await page.get_by_role("link", name="Skip to the page").focus()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(draft).to_be_focused()

    await row(page, channel).focus()
    await page.keyboard.type("cc/")
    await expect(draft).to_have_value("c/")
    await expect(page).to_have_url(console.url(world, f"/channels/{channel.id}"))

    await page.get_by_role("link", name="Fleet").click()
    await expect(page.get_by_role("link", name="Skip to the composer")).to_have_count(0)
    await page.keyboard.press("/")
    await expect(page.locator("#tree-filter")).to_be_focused()


@in_browser
async def test_the_phones_drawer_keeps_the_focus_and_gives_it_back(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, viewport=PHONE, has_touch=True)
    menu, drawer = page.locator("#rail-toggle"), page.get_by_role("dialog", name="Sidebar")
    await expect(row(page, channel)).to_be_attached()

    await menu.tap()
    for key in ["Tab"] * 12 + ["Shift+Tab"] * 14:
        await page.keyboard.press(key)
        assert await drawer.locator(":focus").count() == 1
    await page.keyboard.press("Escape")
    await expect(menu).to_be_focused()

    await menu.tap()
    await page.touchscreen.tap(380, 400)
    await expect(drawer).to_have_count(0)

    await menu.tap()
    await row(page, channel).tap()
    await expect(page).to_have_url(re.compile(channel.id))
    await expect(page.locator("main:focus-within")).to_be_visible()


@in_browser
async def test_what_is_typed_while_a_search_loads_stays(console, world):
    page = await console.open(world.admin, "/search")
    arrived = asyncio.Queue()
    await page.route("**/search?q=widget", arrived.put, times=1)

    await page.keyboard.type("widget")
    await page.keyboard.press("Enter")
    await page.keyboard.type(" sev")
    await (await arrived.get()).continue_()
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await page.keyboard.type("en")

    await expect(page.locator("#query")).to_have_value("widget seven")
