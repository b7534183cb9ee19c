"""The last release's SDK and commands work against today's server."""

import os
import shlex
import subprocess

import pytest

from tests.support.waiting import wait_until

# The first to run installs the release.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CALLS = """
import asyncio

from compass_client import Client, Listener, NotFound, answers_of, ask, asks_of, question


async def main():
    async with Client() as admin, Listener(admin) as listener:
        events = admin.events()
        print((await anext(events)).kind)
        await admin.create_agent("scout")
        scout = admin.with_key(key := (await admin.create_key(agent="scout")).secret)
        await listener.add(key)
        asked = await scout.post("@scout", [ask(question("Ship it?", ["Yes", "No"]))])
        await admin.answer(asks_of(asked)[0], "yes")
        async for batch in listener:
            print([(each.is_steer, answers_of(each.message)) for each in batch.deliveries])
            listener.ack(batch)
            break
        await listener.flush()
        print(len((await scout.fetch()).deliveries))
        async for event in events:
            if event.kind == "message_posted":
                print(event.frame.message_posted.message.id == asked.id)
                break
        await events.aclose()
        await admin.create_task("Fix it", assignee="scout")
        print([task.title for task in await scout.list_tasks(assigned_to_me=True)])
        try:
            await admin.get_channel("nowhere")
        except NotFound:
            print("not found")


asyncio.run(main())
"""


@pytest.fixture
def env(world, tmp_path):
    variables = {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}
    return variables | {"XDG_DATA_HOME": str(tmp_path)}


def test_the_agent_of_its_readme_answers(released, world, env):
    scout = world.agent("scout")
    program = [released.python, "-P", "-c", released.example("README.md", "python")]

    with subprocess.Popen(program, env=os.environ | env | {"COMPASS_KEY": scout.key}) as agent:
        try:
            released(env, "post", "@scout", "Map it")
            wait_until(lambda: "On it: Map it" in released(env, "history", "@scout"), timeout=30)
            wait_until(lambda: not scout.PeekInbox().deliveries)
        finally:
            agent.kill()


def test_its_sdk_listens_asks_follows_events_and_knows_the_errors(released, env):
    printed = subprocess.check_output(
        [released.python, "-P", "-c", CALLS], env=os.environ | env, text=True, timeout=60
    )

    assert printed.splitlines() == [
        "ready",
        "[(True, {'Ship it?': ['Yes']})]",
        "0",
        "True",
        "['Fix it']",
        "not found",
    ]


def test_the_walk_through_of_its_commands_delivers_its_post(released, env):
    lines = released.example("docs/cli.md", "sh").splitlines()

    output = "\n".join(released(env, *shlex.split(line)[1:]) for line in lines)

    assert "@lead in #team\n  Map the repository\n" in output
    assert released.json(env, "doctor")["ok"]
