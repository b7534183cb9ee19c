"""What a million waiting posts add to a sweep in which none is due."""

import statistics
import time
from contextlib import closing

from pydantic import SecretStr

from bench.report import Figures, Target
from bench.stage import Stage
from bench.systems import seed
from compass_core.db.database import Database
from compass_core.settings import Settings
from compass_core.store.messages import firing

_POSTS = 1_000_000
_SAMPLES = 2_000
_NONE, _MANY = "Compass, with none", f"Compass, with {_POSTS:,}"


async def run(stage: Stage) -> list[Target]:
    workspace = seed.workspace_in(stage.fleet)
    settings = Settings(database_url=SecretStr(stage.fleet.env["COMPASS_DATABASE_URL"]))
    with closing(Database(settings)) as database:
        costs = {_NONE: _cost_of_a_look(database)}
        seed.add_waiting_posts(workspace, _POSTS)
        costs[_MANY] = _cost_of_a_look(database)
    figures = stage.record(Figures("A look for due posts", "transactions", costs), in_chart=False)
    return [figures.target(f"An idle sweep: {_POSTS:,} waiting posts / none", _MANY, [_NONE], 1.2)]


def _cost_of_a_look(database: Database) -> float:
    """In empty transactions, which are timed in between and so take out the machine's drift."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for looks in [False, True] * _SAMPLES:
        began = time.perf_counter()
        with database.transaction(None) as conn:
            if looks:
                firing.workspaces_with_due_posts(conn)
        seconds[looks].append(time.perf_counter() - began)
    return statistics.median(seconds[True]) / statistics.median(seconds[False])
