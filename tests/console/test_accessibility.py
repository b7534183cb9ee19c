"""axe-core over every page, with something in it, and over each dialog that the page can open."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from compass_client import Client, ask, question
from compass_web.console.pages.routes import ROUTES
from tests.console.agent_support import hold_a_loop, park
from tests.console.support import in_browser, serious_findings
from tests.delivery.helpers import routed

# Downloads, and the pieces that scripts ask for.
NOT_PAGES = {
    "/channels/{id}/mentionable",
    "/files/{id}",
    "/suggestions/{kind}",
    "/tasks/assignees",
}
RICH_TEXT = """# Plan
See [the notes](https://example.com/notes), @scout and `code`.

> A quotation

| Step | Minutes |
|---|--:|
| Build | 4 |

- [x] Done

```
LONG_LINE
```
""".replace("LONG_LINE", "wide " * 60)


async def furnish(world):
    """Puts a little of everything into the workspace, and returns the pages that show it."""
    lead, ana = world.agent("lead"), world.user("ana")
    scout, idle = world.agent("scout", parent=lead), world.agent("idle", parent=lead)
    ping, _ = hold_a_loop(world)
    plans = world.channel("plans", members=[ana, lead], subscribe=[scout])
    park(scout, scout.home_channel_id, ["poison"])
    async with Client(world.address, world.admin.key) as admin:
        agent = admin.with_key(scout.key)
        first = await admin.post(plans, RICH_TEXT, data={"steps": 3}, files={"plan.txt": b"Go"})
        routed(world)
        reply = await agent.reply(first, f"On it, @{world.admin.handle}")
        await agent.post(
            plans, [ask(question("Ship it?", ["Yes", "No"], recommended="Yes"), "Why?")]
        )
        await agent.report_usage(model="small", input_tokens=900, output_tokens=90, cost_usd=0.2)
        await admin.pin(plans, first)
        await admin.add_schedule(plans, "Stand-up", cron="0 9 1 1 *")
        await admin.set_limits("lead", cost=(20, timedelta(days=1)))
        await admin.set_channel_access(plans, deny=["idle"])
        jobs = await admin.create_channel("jobs", queue=True, members=["lead"])
        await admin.post_request(jobs, "Count the files")
        await admin.update_channel(await admin.create_channel("old"), archived=True)
        dm = await admin.open_dm(ana.handle)
        await admin.post(dm, "Hello")
        for status in "todo", "in_progress", "done", "cancelled":
            task = await admin.create_task(
                "Ship", description=RICH_TEXT, status=status, milestone="One", assignee="scout"
            )
        await admin.comment_on_task(task, "First the tests", plan=True)
        await admin.set_agent_paused("lead", True)
        await admin.set_agent_suspended("idle", True)
        await admin.create_user(f"{ana.handle}-guest")
    return [
        *(each.path for each in page_routes() if "{" not in each.path),
        *(f"/agent/{each.id}" for each in (lead, scout, idle, ping)),
        f"/agent/{scout.id}/backlog",
        f"/agent/{lead.id}/settings",
        "/agents/scout",
        "/channels?archived=1",
        *(f"/channels/{each.id}{page}" for each in (plans, jobs) for page in ("", "/settings")),
        f"/channels/{dm.id}",
        f"/channels/{plans.id}?topic={first.topic_id}&panel=pins",
        f"/channels/{plans.id}?panel=members",
        f"/channels/{plans.id}?panel=receipts&message={first.id}",
        f"/messages/{reply.id}/trace",
        "/search?q=plan",
        f"/tasks/{task.number}",
    ]


def page_routes():
    return [each for each in ROUTES if "GET" in each.methods and each.path not in NOT_PAGES]


async def findings_with_dialogs(page):
    found = await serious_findings(page)
    for dialog in await page.locator("main dialog").all():
        await dialog.evaluate("dialog => dialog.showModal()")
        found += await serious_findings(page)
        await page.keyboard.press("Escape")
    return found


@in_browser
@pytest.mark.timeout(600)
@pytest.mark.parametrize("width", [1280, 390])
async def test_no_page_has_a_serious_finding(console, world, width):
    paths = await furnish(world)
    for route in page_routes():
        assert any(route.path_regex.match(urlsplit(each).path) for each in paths), route.path
    page = await console.open(world.admin, viewport={"width": width, "height": 900})
    found = []

    for path in paths:
        assert (await page.goto(console.url(world, path))).ok, path
        await expect(page.locator(".tree-row").first).to_be_attached()
        found += await findings_with_dialogs(page)

    assert not found, "\n".join(found)


@in_browser
async def test_nor_has_what_surrounds_the_pages(console, world):
    world.agent("scout")
    page = await console.open(world.admin, "/channels/gone", viewport={"width": 390, "height": 800})
    await page.locator("#rail-toggle").click()
    for menu in "#nav summary", ".switcher summary":
        await page.locator(menu).click()
        await console.audit(page)
    await page.keyboard.press("Control+k")
    await console.audit(page)

    code = world.admin.CreateUser(handle=f"{world.admin.handle}-guest").invite_code
    for path in "/w/nowhere/", "/sign-in", f"/sign-in#{code}":
        await page.goto(console.origin + path)
        await console.audit(page)
    await page.get_by_role("button", name="Accept as a new person").click()
    await expect(page.locator("#welcome")).to_be_visible()
    await console.audit(page)


@in_browser
async def test_the_audit_finds_a_nameless_button(console, world):
    page = await console.open(world.admin, "/channels/gone")
    await console.audit(page)

    await page.evaluate("document.body.append(document.createElement('button'))")

    assert any("button-name" in each for each in await serious_findings(page))
