"""Notifiers, in a fleet that may call loopback, where each test has a receiver of its own."""

from contextlib import closing

import pytest
from playwright.async_api import expect
from standardwebhooks import Webhook

from compass.v1 import notify_pb2 as pb
from tests.console.network import dropped
from tests.console.support import in_browser
from tests.mcp.support import web_node
from tests.support.waiting import eventually
from tests.webhooks.endpoint import Endpoint
from tests.webhooks.test_waking import fleet

__all__ = ["fleet"]


@pytest.fixture(scope="module")
def web(fleet, servers):
    node = web_node(fleet.api.address, fleet.folder, servers)
    node.origin = node.url.removesuffix("/mcp")
    fleet.services.append(node)
    node.start()
    return node


@in_browser
async def test_a_notifier_is_added_once_is_called_and_never_shows_its_secrets(console, world, web):
    scout = world.agent("scout")
    page = await console.open(world.admin, "/notifications")
    page.on("dialog", lambda dialog: dialog.accept())
    add = page.get_by_role("button", name="Add", exact=True)
    await page.get_by_role("button", name="Add notifier").click()
    await page.get_by_label("URL").fill("no address")
    await add.click()
    await expect(page.get_by_role("alert")).to_contain_text("URL")
    await console.audit(page)

    with closing(Endpoint()) as endpoint:
        await page.get_by_label("URL").fill(f"{endpoint.origin}/hooks/T0KEN")
        for box in await page.get_by_role("checkbox").all():
            await box.uncheck()
        await add.click()
        await expect(page.get_by_role("alert")).to_contain_text("at least one")
        await page.get_by_role("checkbox", name="Mentions").check()
        async with dropped(page, "**/notifications"):
            await add.click()
        await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        await add.click()
        secret = await page.locator("#notifier-secret pre").text_content()
        await page.get_by_role("button", name="Done").click()
        (notifier,) = world.admin.ListNotifiers().notifiers
        assert notifier.occasions == [pb.OCCASION_MENTION]

        scout.post(scout.home_channel_id, f"@{world.admin.handle} look")
        await eventually(lambda: world.admin.ListNotifiers().notifiers[0].last_attempt.outcome, 30)
        call = endpoint.requests[0]
        assert Webhook(secret).verify(call.body, call.headers)["type"] == "person.notify"
        await expect(page.locator("#notifier-secret")).to_have_count(0)
        kept = await page.evaluate("JSON.stringify([sessionStorage, localStorage])")
        kept += await page.content() + await page.get_by_label("URL").input_value() + web.log()
        assert secret not in kept
        assert "T0KEN" not in kept

        await page.reload()
        await expect(page.locator("#notifiers")).to_contain_text("HTTP 204")
        await console.audit(page)
        await page.get_by_role("button", name="Remove").click()
        await expect(page.get_by_text("You have no notifiers")).to_be_visible()
    assert not world.admin.ListNotifiers().notifiers
