"""A data folder that the last release filled opens whole."""

import json
import shlex
from contextlib import closing

import pytest
from standardwebhooks import Webhook

from compass_client import Client
from tests.support.up import Up
from tests.support.waiting import eventually

# The first to run installs the release.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SETTINGS = {"COMPASS_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1"}
STORY = """
    agent create lead --role manager
    agent create dev --parent lead
    agent create idle --parent lead
    agent create sleeper
    allowance set lead 3
    spawn gone --as lead
    retire gone
    hop-budget lead 20
    group create org --shared
    channel create news --group org --member dev
    channel create team --anchor lead --tree
    subscribe team dev idle
    pause idle
    ask team "Ship it?" -o Yes -o No --as lead
    dm lead "Between us: naïve café ☕"
    task create "Fix the login" --assignee dev --milestone v1
    task comment 1 --plan --as dev "Bisect it."
    user create ana
    service-key create deploys
"""
VIEWS = """
    tree
    agent grants
    allowance list
    hop-budget dev
    group list
    channel list --all --retired
    channel members team
    topic list team
    history team
    dm lead
    search needle
    asks
    pin list team
    task show 1
    user list
    user invites
    service-key list
    activity
    paused
    parked list
    inbox dev
    inbox idle
"""


def commands(lines):
    return [shlex.split(line) for line in lines.strip().splitlines()]


def views(released, up):
    return {shlex.join(each): released.json(up.env, *each) for each in commands(VIEWS)}


async def mail(client):
    return {each.text: each for each in (await client.fetch()).deliveries}


async def test_its_records_keys_mail_and_webhooks_are_all_there(released, endpoint, tmp_path):
    with closing(Up(tmp_path / "data", released.command, **SETTINGS)) as up:
        env = up.wait_ready().env
        for command in commands(STORY):
            released(env, *command)
        key = released(env, "key", "create", "dev")
        released(env, "key", "create", "sleeper")
        secret = released(env, "webhook", "set", "sleeper", f"{endpoint.origin}/wake?token=t")
        for text in ("acked", "parked", "@dev steer", "a needle"):
            posted = released.json(env, "post", "team", text, "--topic", "plans")
        released(env, "pin", "add", "team", posted["id"])
        async with Client(env["COMPASS_URL"], key) as dev:

            async def all_of_it():
                return "a needle" in await mail(dev)

            await eventually(all_of_it)
            owed = await mail(dev)
            await dev.ack([owed.pop("acked").id])
            await dev.reject([owed.pop("parked").id], "Not for me.")
        before = views(released, up)
    assert all(before.values())

    with closing(Up(tmp_path / "data", **SETTINGS)) as up:
        env = up.wait_ready().env

        assert views(released, up) == before
        async with Client(env["COMPASS_URL"], env["COMPASS_KEY"]) as admin:
            # Messages are the last to be indexed again.
            await eventually(lambda: admin.search("naive cafe"), 60)
            assert [each.number for each in await admin.search_tasks("bisect")] == [1]
        async with Client(env["COMPASS_URL"], key) as dev:
            assert [(each.id, each.is_steer) for each in (await mail(dev)).values()] == [
                (each.id, each.is_steer) for each in owed.values()
            ]
            await dev.ack([each.id for each in owed.values()])
            released(env, "parked", "retry", "dev", "--all")
            assert list(await mail(dev)) == ["parked"]
        released(env, "post", "@sleeper", "Wake up")
        (call,) = endpoint.wait_for(1)
        assert call.target == "/wake?token=t"
        assert Webhook(secret).verify(call.body, call.headers) == json.loads(call.body)
