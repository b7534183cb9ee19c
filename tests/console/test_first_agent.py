"""From an empty fleet to an agent that answers, with nothing but what the console says."""

import asyncio
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from compass_web.console.client_settings import ApiAddress, client_settings
from tests.console.network import dropped
from tests.console.support import in_browser


@in_browser
async def test_the_empty_inbox_leads_to_an_agent_that_answers(console, world, tmp_path):
    page = await console.open(world.admin)
    await page.get_by_role("link", name="Create an agent").click()
    await page.get_by_label("Handle").fill("Echo")
    await console.audit(page)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Create key").click()
    await page.get_by_role("button", name="Create", exact=True).click()
    await expect(page.locator("#new-key")).to_be_visible()
    await console.audit(page)
    _, variables, command, _ = await page.locator("#new-key pre").all_text_contents()

    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    program = await asyncio.create_subprocess_exec(
        "sh", "-c", f"{variables}\nexec {command}", env={"PATH": path, "HOME": str(tmp_path)}
    )
    try:
        await page.get_by_role("link", name="Say hello to it").click()
        await page.locator("#draft").fill("Good morning")
        await page.keyboard.press("Enter")
        await expect(page.locator("#history")).to_contain_text(
            "You said: Good morning", timeout=60_000
        )
        await expect(page.locator("#status")).to_have_text("idle")
    finally:
        program.terminate()
        await program.wait()


@in_browser
async def test_a_lost_answer_gives_one_agent_and_a_taken_handle_is_refused(console, world):
    lead = world.agent("lead")
    page = await console.open(world.admin, f"/agent/{lead.id}")
    await page.get_by_role("link", name="New agent under it").click()
    await page.get_by_label("Handle").fill("lead")
    await page.locator("[name=role]").fill("tester")
    create = page.get_by_role("button", name="Create agent")
    await create.click()
    await expect(page.get_by_role("alert")).to_contain_text("already have an agent")

    # Its page must not be taken for the form.
    await page.get_by_label("Handle").fill("new")
    async with dropped(page, "**/agents/new"):
        await create.click()
    await expect(page.get_by_role("alert")).to_contain_text("Try again")
    await create.click()

    await expect(page.locator("#keys")).to_contain_text("Next, create a key")
    made = [each for each in world.admin.ListAccounts().accounts if each.agent.parent_agent_id]
    assert [(each.handle, each.agent.parent_agent_id, each.agent.role) for each in made] == [
        ("new", lead.id, "tester")
    ]
    await page.get_by_role("link", name="Open").click()
    await expect(page.locator("#no-key")).to_be_visible()


@pytest.mark.parametrize(
    ("api", "origin", "url", "tls", "is_guess"),
    [
        (("127.0.0.1:7", False), "http://localhost:8080", "127.0.0.1:7", None, False),
        (("127.0.0.1:7", True), "https://127.0.0.1:8080", "127.0.0.1:7", "on", False),
        (("127.0.0.1:7", False), "https://example.com", "example.com:7", None, True),
        (("api:7", False), "http://[::1]:8080", "[::1]:7", None, True),
        (("api:7", False), "http://example.com", "example.com:7", "off", True),
        (
            ("api:7", False, "example.org:443"),
            "https://example.com",
            "example.org:443",
            None,
            False,
        ),
    ],
)
def test_a_key_comes_with_the_address_that_the_browsers_machine_reaches(
    api, origin, url, tls, is_guess
):
    app = SimpleNamespace(state=SimpleNamespace(api_address=ApiAddress(*api)))

    found = client_settings(SimpleNamespace(app=app, headers={"origin": origin}), "k", "main")

    variables = dict(line.split("=") for line in found.lines.splitlines())
    assert variables.pop("COMPASS_TLS", None) == tls
    assert variables == {"COMPASS_URL": url, "COMPASS_KEY": "k", "COMPASS_WORKSPACE": "main"}
    assert found.is_guess == is_guess
