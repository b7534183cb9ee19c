"""The web node answers, but the API behind it does not."""

import httpx2
from playwright.async_api import expect

from compass_client import Client, Unavailable
from compass_web.console.app import console_app
from compass_web.console.client_settings import ApiAddress
from tests.console.support import in_browser


@in_browser
async def test_a_click_or_going_back_leaves_the_page_and_its_address_alone(console, world):
    public, private = world.channel("public"), world.channel("private")
    page = await console.open(world.admin, f"/channels/{public.id}")
    await page.get_by_role("treeitem", name="private").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("private")
    await page.route("**/w/**", lambda route: route.fulfill(status=503, body="Unavailable"))

    await page.get_by_role("link", name="Fleet").click()
    await expect(page.locator(".toast")).to_contain_text("cannot be reached")
    await page.evaluate("history.back()")
    await expect(page.locator(".toast").nth(1)).to_be_visible()

    await page.unroute("**/w/**")
    world.admin.post(private, "Back again")
    await expect(page.locator("#history")).to_contain_text("Back again")
    await expect(page).to_have_url(console.url(world, f"/channels/{private.id}"))


async def test_a_page_that_is_opened_meanwhile_tries_again(fleet, monkeypatch):
    async def give_up(_):
        raise Unavailable("No API node answers.")

    # The SDK would try for seconds first.
    monkeypatch.setattr(Client, "whoami", give_up)
    async with Client(fleet.api.address, "", workspace="", tls=False) as api:
        transport = httpx2.ASGITransport(console_app(api, ApiAddress("127.0.0.1:50051", tls=False)))
        async with httpx2.AsyncClient(transport=transport, cookies={"compass": "0.key"}) as http:
            response = await http.get("http://localhost/w/main/")

    assert (response.status_code, response.headers["refresh"]) == (503, "3")
