"""A small fleet in the middle of a release, for looking around the console."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from compass_cli.demo.scripted import handle
from compass_client import Client, Runner, ask, question

# Handle, parent, role and note.
_AGENTS = (
    ("lead", "", "Plans releases", "Coordinating release 2.4"),
    ("backend", "lead", "Writes the services", "Profiling the importer"),
    ("migrator", "backend", "Changes the schema", ""),
    ("frontend", "lead", "Writes the web app", "Polishing the upload dialog"),
    ("reviewer", "lead", "Reviews every change", "Reading the parser change"),
    ("tester", "lead", "Runs the suites", "Watching the nightly run"),
    ("ops", "", "Runs production", "Staging is on 2.4-rc1"),
    ("deployer", "ops", "Rolls out releases", ""),
    ("monitor", "ops", "Watches the alerts", "All quiet"),
)
_OFFLINE = "migrator"

# Author, channel, topic and text.
_TALK = (
    ("monitor", "incidents", "general", "Queue depth on staging is back to normal."),
    ("backend", "architecture", "general", "The importer now streams rows, so memory stays flat."),
    ("lead", "announcements", "general", "Release 2.4 is feature complete."),
    ("admin", "backend", "general", "Where does the importer spend its time?"),
    ("backend", "backend", "general", "Mostly in `parse_row`. I am trying a batch of 500."),
    ("admin", "release", "general", "Let's ship 2.4 today. @lead what is left?"),
    (
        "lead",
        "release",
        "general",
        "Two things:\n1. @backend finishes the streaming importer\n"
        "2. @migrator adds the index on `imports.created_at`",
    ),
    (
        "backend",
        "release",
        "importer",
        "The importer is ready for @reviewer. On the large fixture:\n\n"
        "| Version | Time | Peak memory |\n|---|--:|--:|\n"
        "| 2.3 | 94 s | 1,840 MB |\n| 2.4 | 31 s | 120 MB |",
    ),
    ("reviewer", "release", "importer", "Approved. The old `--buffer` flag still works."),
    ("tester", "release", "rollout", "All suites are **green** on `2.4-rc1`."),
)

# Title, status, milestone and assignee.
_TASKS = (
    ("Stream rows in the importer", "done", "2.4", "backend"),
    ("Review the importer change", "done", "2.4", "reviewer"),
    ("Index imports by creation time", "blocked", "2.4", "migrator"),
    ("Show progress in the upload dialog", "in_progress", "2.4", "frontend"),
    ("Roll out 2.4", "todo", "2.4", "deployer"),
    ("Approve the release notes", "todo", "2.4", "admin"),
    ("Batch the row parser", "in_progress", "2.5", "backend"),
    ("Resume interrupted uploads", "todo", "2.5", None),
)


@asynccontextmanager
async def showcase(admin: Client) -> AsyncIterator[None]:
    """Fill the workspace, and keep its agents answering until the block ends."""
    keys = {}
    for name, parent, role, note in _AGENTS:
        await admin.create_agent(name, parent=parent, role=role)
        keys[name] = (await admin.create_key(name)).secret
        await admin.with_key(keys[name]).set_activity_note(note)
    clients = {"admin": admin, **{name: admin.with_key(key) for name, key in keys.items()}}
    me = (await admin.whoami()).account.handle
    await _make_channels(admin, me)
    talk_ids = await _talk(clients)
    for title, status, milestone, who in _TASKS:
        assignee = me if who == "admin" else who
        await admin.create_task(title, status=status, milestone=milestone, assignee=assignee)
    async with Runner(admin) as runner:
        for name in keys.keys() - {_OFFLINE}:
            await runner.add(partial(handle, talk_ids), keys[name])
        ticking = asyncio.create_task(_keep_busy(clients["monitor"]))
        try:
            yield
        finally:
            ticking.cancel()


async def _make_channels(admin: Client, me: str) -> None:
    for name, anchor, subscribers in (
        ("release", "lead", [me, "lead", "backend", "migrator", "reviewer", "tester"]),
        ("incidents", "ops", ["ops", "deployer"]),
        ("checks", "ops", ["ops", "deployer"]),
    ):
        channel = await admin.create_channel(name, anchor=anchor, tree=True)
        await admin.update_members(channel, subscribe=subscribers)
    space = await admin.create_group("engineering", shared=True)
    await admin.create_channel("announcements", group=space, members=["lead", "ops"])
    await admin.create_channel("architecture", group=space, members=["backend", "frontend"])


async def _talk(clients: dict[str, Client]) -> set[str]:
    admin, lead = clients["admin"], clients["lead"]
    rule = await admin.post("release", "Nothing reaches production without a person's approval.")
    await admin.pin("release", rule)
    posted = [
        await clients[author].post(channel, text, topic=topic, create_topic=True)
        for author, channel, topic, text in _TALK
    ]
    await clients["ops"].post(await admin.open_dm("ops"), "Staging is yours until the evening.")
    options = ["Canary first, then everyone", "Everyone at once", "Wait for the index"]
    how = question("How should 2.4 roll out?", options, recommended=options[0])
    await lead.post("release", ask(how, human_approval=True), topic="rollout")
    return {message.id for message in posted}


async def _keep_busy(monitor: Client) -> None:
    """A little traffic, so that presence changes and there is latency to chart."""
    while True:
        await monitor.post("checks", "Health check: every service answers.")
        await asyncio.sleep(10)
