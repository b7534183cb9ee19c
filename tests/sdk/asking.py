"""What the tests of requests share."""

from compass_client import Client

HOUR = 3_600


async def shout(turn):
    for job in turn.deliveries:
        await turn.finish(job, job.text.upper(), data=job.data, files=job.files)


async def handed(agent):
    """The requests that it is owed, once there is one."""
    async with Client(agent.world.address, agent.key) as client:
        return (await client.fetch(wait=20)).deliveries
