"""How latency grows with ten times the recipients, the history or the unrelated agents."""

import asyncio
from contextlib import AsyncExitStack

from bench.report import Target, medians
from bench.stage import Stage
from bench.systems import seed
from bench.systems.compass import Team, compass_system, new_team
from compass_cli.stack import local_fleet

_AGENTS = 1_000
_BASE = "Compass, 1,000 agents"
_MORE_AGENTS = "Compass, 10,000 agents"
_HISTORY = "Compass, 1,000,000 stored messages"
_UNRELATED = "Compass, 100,000 unrelated agents"


async def run(stage: Stage) -> list[Target]:
    """The base has no history and no unrelated agents, so those grow more than tenfold."""
    async with AsyncExitStack() as stack:
        sizes = {_HISTORY: _AGENTS, _UNRELATED: _AGENTS, _MORE_AGENTS: 10 * _AGENTS, _BASE: _AGENTS}
        teams: dict[str, Team] = {}
        async with asyncio.TaskGroup() as seeding:
            for name, agents in sizes.items():
                # A fleet each, or the others' tables would grow too.
                fleet = stack.enter_context(local_fleet(stage.new_folder()))
                teams[name] = await new_team(fleet, agents)
                seeding.create_task(asyncio.to_thread(_grow, name, teams[name]))
                await asyncio.sleep(0)  # Starting the next fleet blocks the loop.
        systems = {
            name: await stack.enter_async_context(compass_system(team))
            for name, team in teams.items()
        }
        seconds = await stage.latencies(systems, 40, per_second=2)
    p50 = stage.record(medians("Growth", seconds), in_chart=False)
    return [
        p50.target(f"{name.removeprefix('Compass, ')}: p50 / 1,000 agents'", name, [_BASE], bound)
        for name, bound in ((_MORE_AGENTS, 10), (_HISTORY, 1.2), (_UNRELATED, 1.2))
    ]


def _grow(name: str, team: Team) -> None:
    if name == _HISTORY:
        seed.add_history(team.workspace, team.channel.id, 1_000_000)
    elif name == _UNRELATED:
        seed.add_tree(team.workspace, "unrelated", 100_000)
