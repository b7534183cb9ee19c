"""The scene in which a manager gathers from a queue's workers, and one of them dies."""

import asyncio
import logging
from collections.abc import Callable

from compass_cli.demo.cast import Actor, check, narrate, soon
from compass_client import Client, Runner, Turn

_JOBS = ["lexer", "parser", "printer", "linter"]


async def gather_from_a_pool(
    admin: Client, runner: Runner, lead: Actor, connect: Callable[[], Client]
) -> None:
    keys = {}
    for name in "w1", "w2":
        await admin.create_agent(name, parent=lead.name)
        keys[name] = (await admin.create_key(name)).secret
    await admin.create_channel("jobs", anchor=lead.name, tree=True, queue=True)
    await admin.update_members("jobs", subscribe=keys)
    await lead.come_online()
    await admin.post(lead.name, task := "Test every module.")
    turn = await lead.starts_turn_with(task)

    # The story tells of the death that the SDK would warn of.
    logging.getLogger("compass_client").setLevel(logging.ERROR)
    async with connect() as doomed:
        w1 = Actor("w1", keys["w1"], doomed, Runner(doomed))
        await w1.come_online()
        gathering = asyncio.create_task(turn.gather("#jobs", _JOBS))
        narrate(f"@{lead.name}", f"gathers {len(_JOBS)} jobs from the queue #jobs")
        await (await w1.starts_turn_with(_JOBS[0])).begin()
    narrate("@w1", "dies in the middle of it. Its job is kept for it for 10 s.")
    await runner.add(_test_module, keys["w2"])

    results = await soon(gathering, "the answers")
    check([each.text for each in results] == [f"{job} ok" for job in _JOBS], "all were answered")
    narrate(f"@{lead.name}", "has, still in its turn: " + ", ".join(r.text for r in results))
    lead.finish()


async def _test_module(turn: Turn) -> None:
    (job,) = turn.deliveries
    narrate("@w2", f'{"takes over" if job.redelivered else "does"} "{job.text}"')
    await turn.finish(job, f"{job.text} ok")
