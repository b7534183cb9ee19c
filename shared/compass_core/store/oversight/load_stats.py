"""Measures backlog and rate across workspaces, at a cost that history does not raise."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from compass_core.db.database import Database
from compass_core.db.queries import id_array, load_queries
from compass_core.ids import first_id_at
from compass_core.store.delivery import sweeps

_SQL = load_queries(__file__)

_MOST_POSTS = 100_000
_AGENTS_AT_ONCE = 2_000
_MOST_SECONDS = 5

# A workspace's id, and that of something in it.
Key = tuple[str, str]


@dataclass(slots=True)
class Load:
    posts_per_second: float = 0
    unrouted: int = 0
    held: int = 0
    owed: int = 0

    @property
    def backlog(self) -> int:
        return self.unrouted + self.held + self.owed


@dataclass(slots=True)
class LoadStats:
    workspaces: dict[Key, Load] = field(default_factory=lambda: defaultdict(Load))
    channels: dict[Key, Load] = field(default_factory=lambda: defaultdict(Load))
    accounts: dict[Key, Load] = field(default_factory=lambda: defaultdict(Load))
    # Where a bound cut a count short.
    caveats: list[str] = field(default_factory=list)

    def of(self, workspace_id: str, channel_id: str, account_id: str) -> tuple[Load, ...]:
        return (
            self.workspaces[workspace_id, workspace_id],
            self.channels[workspace_id, channel_id],
            self.accounts[workspace_id, account_id],
        )


def measure(database: Database, seconds: float, workspace_id: str | None = None) -> LoadStats:
    stats = LoadStats()
    _add_rates(database, stats, seconds)
    _add_waiting(database, stats)
    _add_owed(database, stats, workspace_id)
    if workspace_id is not None:
        for loads in stats.workspaces, stats.channels, stats.accounts:
            for key in [key for key in loads if key[0] != workspace_id]:
                del loads[key]
    return stats


def _add_rates(database: Database, stats: LoadStats, seconds: float) -> None:
    with database.transaction(None) as conn:
        first_id = first_id_at(time.time() - seconds)
        rows = _SQL["RecentPosts"].rows(conn, first_id=first_id, most=_MOST_POSTS)
    if sum(row.posts for row in rows) == _MOST_POSTS:
        seconds = max(row.seconds for row in rows)
        stats.caveats.append(
            f"Rates are of the newest {_MOST_POSTS} posts, which span {seconds:.0f} s."
        )
    for row in rows:
        for load in stats.of(row.workspace_id, row.channel_id, row.author_id):
            load.posts_per_second += row.posts / seconds


def _add_waiting(database: Database, stats: LoadStats) -> None:
    with database.transaction(None) as conn:
        rows = _SQL["WaitingPosts"].rows(conn, most=_MOST_POSTS)
    for row in rows:
        for load in stats.of(row.workspace_id, row.channel_id, row.author_id):
            if row.is_held:
                load.held += row.posts
            else:
                load.unrouted += row.posts
    for is_held, word in (False, "unrouted"), (True, "held"):
        if sum(row.posts for row in rows if row.is_held == is_held) == _MOST_POSTS:
            stats.caveats.append(f"Only {_MOST_POSTS} {word} posts were counted.")


def _add_owed(database: Database, stats: LoadStats, only: str | None) -> None:
    deadline = time.monotonic() + _MOST_SECONDS
    after, counted = sweeps.FIRST_PAGE, 0
    while True:
        with database.transaction(None) as conn:
            page, after = sweeps.agent_page(conn, after, _AGENTS_AT_ONCE, listening=False)
        for workspace_id, agent_ids in page.items():
            if time.monotonic() > deadline:
                stats.caveats.append(f"Owed mail was counted for only {counted} agents.")
                return
            if only in (None, workspace_id):
                with database.transaction(workspace_id) as conn:
                    rows = _SQL["OwedMail"].rows(conn, agent_ids=id_array(agent_ids))
                for channel_id, agent_id, owed in rows:
                    for load in stats.of(workspace_id, channel_id, agent_id):
                        load.owed += owed
                counted += len(agent_ids)
        if after == sweeps.FIRST_PAGE:
            return
