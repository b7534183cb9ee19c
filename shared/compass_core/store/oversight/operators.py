"""What an operator may see and do with the database's credentials. None of it reads a body."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.rules.handles import parse_reference
from compass_core.rules.names import quoted
from compass_core.store.oversight import pauses

_SQL = load_queries(__file__)


class Account(NamedTuple):
    id: str
    # `owner/name` for an agent.
    name: str
    kind: str
    paused: bool
    paused_by_operator: bool


class SetAside(NamedTuple):
    workspace_id: str
    channel_id: str
    author_id: str
    message_id: str
    seq: int
    attempts: int
    queued_at: datetime
    retry_at: datetime


def find_workspace(conn: Connection, slug: str | None) -> str:
    """Its id. With no slug, that of the only workspace."""
    if slug is None:
        first = _SQL["FirstWorkspaces"].column(conn)
        if len(first) != 1:
            raise InvalidArgument("Name the workspace with --workspace. See `compass ops top`.")
        return str(first[0])
    typed = slug.strip().lower()
    found = _SQL["WorkspaceId"].value(conn, slug=typed) if typed.isascii() else None
    if found is None:
        raise NotFound(f"There is no workspace {quoted(slug)}. See `compass ops top`.")
    return str(found)


def workspace_slug(conn: Connection) -> str:
    return str(_SQL["WorkspaceSlug"].value(conn))


def accounts_by_id(conn: Connection, ids: Iterable[str]) -> dict[str, Account]:
    return {row.id: Account(*row) for row in _SQL["AccountNames"].rows(conn, ids=id_array(ids))}


def channel_names(conn: Connection, ids: Iterable[str]) -> dict[str, str]:
    rows = _SQL["ChannelNames"].rows(conn, ids=id_array(ids))
    named = {each for row in rows for each in (row.anchor_id, row.dm_low_id, row.dm_high_id)}
    accounts = accounts_by_id(conn, named - {None})

    def label(row: AnyRow) -> str:
        if row.purpose == "dm":
            return f"DM of {accounts[row.dm_low_id].name} and {accounts[row.dm_high_id].name}"
        if row.purpose == "home":
            return f"@{row.name}"
        place = accounts[row.anchor_id].name if row.anchor_id else row.group_path
        return f"{place or ''}#{row.name}"

    return {row.id: label(row) for row in rows}


def find_account(conn: Connection, typed: str) -> Account:
    """A person, a service or an agent. A bare name means an agent only if it is nobody else's."""
    if reference := parse_reference(typed):
        ids = _SQL["AccountsCalled"].column(conn, owner=reference.owner, name=reference.name)
        # One that has retired or left since it was paused must still be within reach.
        ids += _SQL["PausedByOperatorHere"].column(conn)
        known = accounts_by_id(conn, ids).values()
        found = [each for each in known if each.name == str(reference)] or [
            each for each in known if each.name.partition("/")[2] == str(reference)
        ]
        if len(names := sorted({each.name for each in found})) > 1:
            raise InvalidArgument(
                f"Several agents are called {quoted(typed)}. Add the owner, as in {names[0]}."
            )
        if found:
            # A new agent may have taken the name of a retired one.
            return min(found, key=lambda each: each.kind == "retired")
    raise NotFound(
        f"There is no agent, person or service {quoted(typed)} in the workspace "
        f"{quoted(workspace_slug(conn))}. Give the name as `compass ops top` shows it."
    )


def pause(conn: Connection, account_id: str, *, subtree: bool) -> int:
    """Pause beyond the reach of owners and admins, and return how many accounts that changed."""
    return len(_set_paused(conn, account_id, True, subtree))


def resume(conn: Connection, account: Account, *, subtree: bool) -> tuple[int, int]:
    """Lift that pause. Returns from how many accounts, and how many stay paused by their owner."""
    held = accounts_by_id(conn, _SQL["PausedByOperatorHere"].column(conn)).values()
    namesakes = {each.id for each in held if each.name == account.name}
    rows = [
        row for each in namesakes | {account.id} for row in _set_paused(conn, each, False, subtree)
    ]
    return len(rows), sum(row.paused for row in rows)


def _set_paused(conn: Connection, account_id: str, paused: bool, subtree: bool) -> list[AnyRow]:
    _SQL["LockOwner"].run(conn, id=account_id)
    rows = _SQL["SetPausedByOperator"].rows(conn, id=account_id, paused=paused, subtree=subtree)
    if rows:
        pauses.follow_change(
            conn, [row.id for row in rows], resumed=[row.id for row in rows if not row.paused]
        )
    return list(rows)


def paused_accounts(conn: Connection, most: int) -> list[tuple[str, str]]:
    """(workspace id, account id) for those that an operator has paused."""
    return [(row[0], row[1]) for row in _SQL["PausedByOperator"].rows(conn, most=most)]


def set_aside_messages(conn: Connection, most: int) -> list[SetAside]:
    """Of every workspace, the oldest first."""
    return [SetAside(*row) for row in _SQL["SetAsideMessages"].rows(conn, most=most)]


def retry_now(conn: Connection, channel_id: str, seqs: Collection[int]) -> None:
    """End their backoff, so that the next sweep routes them."""
    _SQL["RetryNow"].run(conn, channel_id=channel_id, seqs=list(seqs))
