"""What the operators' commands share: the database, the workspace asked for, and names for ids."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import click
from sqlalchemy import Connection

from compass_core.db.database import Database
from compass_core.db.errors import DatabaseTrouble
from compass_core.db.schema import check_database
from compass_core.settings import load_settings
from compass_core.store.oversight import operators
from compass_core.store.oversight.load_stats import Key

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Console:
    database: Database
    # None if no workspace was named.
    workspace_id: str | None

    def one_workspace(self) -> str:
        with self.database.transaction(None) as conn:
            return self.workspace_id or operators.find_workspace(conn, None)

    def covers(self, workspace_id: str) -> bool:
        return self.workspace_id in (None, workspace_id)

    def slugs(self, workspace_ids: Iterable[str]) -> dict[str, str]:
        slugs = {}
        for workspace_id in set(workspace_ids):
            with self.database.transaction(workspace_id) as conn:
                slugs[workspace_id] = operators.workspace_slug(conn)
        return slugs

    def channels(self, keys: Iterable[Key]) -> dict[Key, str]:
        return self._look_up(operators.channel_names, keys)

    def accounts(self, keys: Iterable[Key]) -> dict[Key, operators.Account]:
        return self._look_up(operators.accounts_by_id, keys)

    def _look_up(
        self, find: Callable[[Connection, set[str]], dict[str, T]], keys: Iterable[Key]
    ) -> dict[Key, T]:
        wanted = defaultdict(set)
        for workspace_id, each in keys:
            wanted[workspace_id].add(each)
        found: dict[Key, T] = {}
        for workspace_id, ids in wanted.items():
            with self.database.transaction(workspace_id) as conn:
                found |= {(workspace_id, each): value for each, value in find(conn, ids).items()}
        return found


def with_console(command: Callable[..., None]) -> Callable[..., None]:
    # COMPASS_WORKSPACE is not read: left over in a shell, it would hide the rest of the fleet.
    @click.option("-w", "--workspace", metavar="SLUG", help="Only this workspace.")
    @functools.wraps(command)
    def run(workspace: str | None, **arguments: object) -> None:
        slug = workspace or click.get_current_context().find_root().params.get("workspace")
        settings = load_settings()
        check_database(settings)
        try:
            with closing(Database(settings)) as database:
                with database.transaction(None) as conn:
                    workspace_id = operators.find_workspace(conn, slug) if slug else None
                command(Console(database, workspace_id), **arguments)
        except DatabaseTrouble as error:
            raise click.ClickException(f"PostgreSQL: {error}. Try again.") from None

    return run
