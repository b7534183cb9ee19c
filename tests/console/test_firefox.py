"""From an empty fleet to a conversation with an agent, in the other browser engine."""

import re

import pytest

from tests.console.firefox import CONTROL, ENTER, firefox
from tests.support.world import Actor


@pytest.mark.browser
def test_the_main_path(site, web, world):
    with firefox(site) as tab:
        tab.goto(f"{web.origin}/sign-in#{world.admin.CreateSignInCode().code}")
        tab.click("button", "Sign in")

        tab.click('[aria-label="New agent"]')
        tab.click("main [name=handle]")
        tab.type(f"scout{ENTER}")
        tab.click('[data-open="create-key"]')
        tab.click("#create-key .primary")
        key = re.search(r"COMPASS_KEY=(\w+)", tab.text("#new-key"))[1]
        scout = Actor(world, key)
        tab.click("dialog[open] .actions .primary")

        tab.click('[aria-label="New channel"]')
        tab.click("main [name=name]")
        tab.type("plans")
        tab.click("main [name=members]")
        tab.type("scout")
        tab.click("main [name=name]")
        tab.type(ENTER)
        tab.find("h1", "plans")
        tab.click("#draft")
        tab.type(f"Any news?{ENTER}")
        tab.find("#history", "Any news?")

        (delivery,) = scout.fetch(wait_ms=15_000).deliveries
        tab.type("Half a thought")
        scout.post(delivery.message.channel_id, "All is **quiet**")
        tab.find("#history strong", "quiet")

        tab.type("k", holding=CONTROL)
        tab.type(f"tasks{ENTER}")
        tab.click("main button", "New task")
        tab.click("dialog[open] [name=title]")
        tab.type(f"Look around{ENTER}")
        tab.find("main :is(a, h1, h2)", "Look around")

        tab.click(".tree-row", "plans")
        tab.find("#draft", "Half a thought")
        assert tab.script_errors == []
