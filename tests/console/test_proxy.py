"""The console as it is deployed: nginx ends TLS, and deals requests out to two web nodes."""

import pytest
from playwright.async_api import expect

from compass_cli.stack.ports import HOST, free_port
from tests.console.support import all_sent, in_browser
from tests.deployment.certificates import Certificates
from tests.deployment.drills import terminate


@pytest.fixture
def nodes(site, world):
    started = site.start("web", "web", COMPASS_URL=world.address)
    return {f"{HOST}:{node.web_port}": node for node in started}


@pytest.fixture
def origin(site, nodes):
    port, tls = free_port(), Certificates(site.folder / "tls")
    site.nginx(
        port,
        f"""
        access_log off;
        upstream web {{ {" ".join(f"server {address};" for address in nodes)} }}
        server {{
            listen {HOST}:{port} ssl http2;
            ssl_certificate {tls.cert};
            ssl_certificate_key {tls.key};
            location / {{
                proxy_pass http://web;
                proxy_http_version 1.1;
                proxy_set_header Host $http_host;
                add_header Served-By $upstream_addr;
            }}
        }}
        """,
    )
    return f"https://{HOST}:{port}"


@in_browser
async def test_a_tab_stays_signed_in_and_live_when_its_node_stops(console, world, nodes, origin):
    scout = world.agent("scout")
    channel = world.channel("plans", members=[scout])
    address = f"{origin}/w/{world.slug}/channels/{channel.id}"
    page = await console.blank_page(ignore_https_errors=True)
    served_by = set()
    page.on("response", lambda response: served_by.add(response.headers.get("served-by")))
    history, draft = page.locator("#history"), page.locator("#draft")

    await page.goto(address)
    await page.get_by_label("Sign-in link").fill(world.admin.CreateSignInCode().code)
    async with page.expect_response("**/events") as stream:
        await page.keyboard.press("Enter")
    await expect(page).to_have_url(address)
    (cookie,) = await page.context.cookies()
    assert (cookie["name"].startswith("__Host-"), cookie["secure"]) == (True, True)
    assert served_by >= nodes.keys()

    await draft.fill("Through the proxy")
    await draft.press("Enter")
    await expect(history).to_contain_text("Through the proxy")
    await all_sent(draft)
    scout.post(channel, "Before")
    await expect(history).to_contain_text("Before")

    await draft.fill("Typed across the stop")
    terminate(nodes[(await stream.value).headers["served-by"]])
    scout.post(channel, "Meanwhile")
    await expect(history).to_contain_text("Meanwhile")
    await expect(page.locator("#offline")).to_be_hidden()
    await draft.press("Enter")
    await expect(history).to_contain_text("Typed across the stop")
    world.channel("later")
    await expect(page.get_by_role("treeitem", name="later")).to_be_visible()
    assert len(world.admin.ListMessages(channel_id=channel.id).messages) == 4

    await page.goto(f"{origin}/w/{world.slug}/people")
    await page.get_by_role("button", name="Invite a person").click()
    await page.get_by_label("Has an account").check()
    await page.get_by_label("Your personal key").fill(world.admin.key)
    await page.keyboard.press("Enter")
    await expect(page.locator("#new-invite pre")).to_contain_text(f"{origin}/sign-in?")
    await page.get_by_role("button", name="Done").click()

    await page.locator(".switcher summary").click()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page).to_have_url(f"{origin}/sign-in")
    assert cookie["name"] not in [each["name"] for each in await page.context.cookies()]
