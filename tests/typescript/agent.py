"""The agent that the scenarios drive. `agent.ts` is the same, in TypeScript."""

import asyncio
import sys

from compass_client import Client, CompassError, Runner


def tell(*words):
    print(*words, flush=True)


async def obey(turn, job):
    order, _, rest = job.text.partition(" ")
    if job.is_answer:
        tell("stray", job.text)
    elif order == "echo":
        await turn.finish(job, rest, data=job.data, files=job.files)
    elif order == "hold":
        tell("holding", job.redelivered)
        steer = await turn.next_steer()
        await turn.reply(job, f"held until {steer.text}")
    elif order == "list":
        await turn.reply(job, "|".join(each.text for each in [*turn.pins, *turn.deliveries]))
    elif order == "crash":
        await turn.finish(turn.deliveries[0], f"first, of {len(turn.deliveries)}")
        if not job.redelivered:
            raise RuntimeError("crashed")
    elif order == "reject":
        await turn.reject(job, rest)
    elif order == "snooze":
        await (turn.finish(job, "awake") if job.redelivered else turn.snooze(job, 1))
    elif order == "gather":
        by_name = await turn.gather(job.data, timeout=int(rest), key=job.id)
        jobs = await turn.gather("#jobs", ["echo 1", "echo 2"], key=job.id)
        await turn.finish(job, data=[[x.state, x.text] for x in [*by_name.values(), *jobs]])
    elif order == "spend":
        await turn.report_usage(model="m", input_tokens=3, output_tokens=4, cost_usd=0.5)
        task = await turn.agent.client.create_task(rest)
        await turn.finish(job, task.title)


async def handle(turn):
    try:
        for job in turn.deliveries:
            await obey(turn, job)
    except asyncio.CancelledError:
        tell("cancelled")
        raise


async def main(lease_seconds, max_turn_seconds, max_turns, *keys):
    options = {"lease_seconds": int(lease_seconds), "max_turn_seconds": int(max_turn_seconds)}
    async with Client() as client, Runner(client, max_turns=int(max_turns), **options) as runner:
        try:
            agents = await asyncio.gather(*(runner.add(handle, each) for each in keys))
            tell("ready")
            await asyncio.gather(*(each.wait() for each in agents))
        except CompassError as error:
            tell(type(error).__name__)


asyncio.run(main(*sys.argv[1:]))
