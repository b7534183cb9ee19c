"""How latency grows with ten times the recipients, the history or the unrelated agents."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from bench.load import System
from bench.report import Target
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

        async def start(agents: int, grow: Callable[[Team], object] = lambda _: None) -> System:
            # A fleet each, or the others' tables would grow too.
            team = await new_team(stack.enter_context(local_fleet(stage.new_folder())), agents)
            grow(team)
            return await stack.enter_async_context(compass_system(team))

        systems = {
            _HISTORY: await start(
                _AGENTS, lambda team: seed.add_history(team.workspace, team.channel.id, 1_000_000)
            ),
            _UNRELATED: await start(
                _AGENTS, lambda team: seed.add_tree(team.workspace, "unrelated", 100_000)
            ),
            _MORE_AGENTS: await start(10 * _AGENTS),
            _BASE: await start(_AGENTS),
        }
        p50 = stage.record_ms("Growth", await stage.latencies(systems, 6, per_second=2), 50)
    return [
        Target(f"{name.removeprefix('Compass, ')}: p50 / that of 1,000 agents alone", ratio, bound)
        for name, bound in ((_MORE_AGENTS, 10), (_HISTORY, 1.2), (_UNRELATED, 1.2))
        for ratio in [p50[name] / p50[_BASE]]
    ]
