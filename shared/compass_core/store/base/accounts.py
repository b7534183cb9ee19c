"""The accounts of a workspace: finding them by handle, and listing those that a caller sees."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import Unauthenticated
from compass_core.rules.handles import SERVICE_SUFFIX, parse_reference, unknown_handles
from compass_core.rules.paging import Page, Paging, bad_token, id_in_token

_SQL = load_queries(__file__)

# The parts of an account list, in order. Each is read from an index of its own.
_SECTIONS = ("Users", "OwnAgents", "ForeignAgents")


class Named(NamedTuple):
    """The account behind a handle."""

    id: str
    handle: str
    is_agent: bool
    # A person is their own owner.
    owner_id: str


def to_account(row: AnyRow) -> comms_pb2.Account:
    """From the `account_columns` definition."""
    account = comms_pb2.Account(id=row.id, handle=row.handle, display_name=row.display_name)
    if row.kind in ("agent", "retired"):
        account.agent.retired = row.kind == "retired"
        account.agent.owner_user_id = row.owner_id
        account.agent.home_channel_id = row.home_channel_id or ""
        account.agent.parent_agent_id = row.parent_id or ""
        account.agent.role = row.role
        account.agent.paused = row.paused
        account.agent.mentions_only = row.mentions_only
        account.agent.hop_budget = row.hop_budget or 0
    elif row.kind != "system":
        account.user.service = row.handle.endswith(SERVICE_SUFFIX)
        account.user.removed = row.kind == "removed"
        account.user.role = (
            comms_pb2.USER_ROLE_ADMIN if row.is_admin else comms_pb2.USER_ROLE_MEMBER
        )
    else:
        account.system.SetInParent()
    return account


def load(conn: Connection, account_id: str) -> comms_pb2.Account:
    return to_account(_SQL["LoadAccount"].one(conn, id=account_id))


def look_up(
    conn: Connection, caller: Caller, handles: Iterable[str], *, agents_only: bool
) -> dict[str, Named]:
    """The visible account behind each handle, by the handle as typed. Misses are left out."""
    asked = [(typed, name) for typed in set(handles) if (name := parse_reference(typed))]
    if not asked:
        return {}
    rows = _SQL["LookUpHandles"].rows(
        conn,
        caller_id=caller.id,
        owners=[reference.owner for _, reference in asked],
        names=[reference.name for _, reference in asked],
        agents_only=agents_only,
    )
    return {asked[ordinal - 1][0]: Named(*account) for ordinal, *account in rows}


def resolve_members(conn: Connection, caller: Caller, handles: list[str]) -> dict[str, Named]:
    """For member fields, where a bare name is a user before it is an agent."""
    found = _held(conn, caller, look_up(conn, caller, handles, agents_only=False))
    if misses := [typed for typed in handles if typed not in found]:
        raise unknown_handles(misses, "account")
    return found


def resolve_own_agents(conn: Connection, caller: Caller, handles: list[str]) -> dict[str, Named]:
    """For agent fields, which take only agents of the caller's owner."""
    found = _held(conn, caller, look_up(conn, caller, handles, agents_only=True))
    own = {typed: agent for typed, agent in found.items() if agent.owner_id == caller.owner_id}
    if misses := [typed for typed in handles if typed not in own]:
        raise unknown_handles(misses, "agent of yours")
    return own


def _held(conn: Connection, caller: Caller, found: dict[str, Named]) -> dict[str, Named]:
    """Keep the caller and these accounts from being retired while a change refers to them."""
    involved: list[Caller | Named] = [caller, *found.values()]
    agent_ids = {each.id for each in involved if each.is_agent}
    retired = set(_SQL["HoldAccounts"].column(conn, ids=id_array(agent_ids)) if agent_ids else ())
    if caller.id in retired:
        raise Unauthenticated("This agent has been retired from the workspace. Use another key.")
    return {typed: each for typed, each in found.items() if each.id not in retired}


def own_agent_id(conn: Connection, caller: Caller, handle: str) -> str | None:
    """For an optional agent field. None if it is empty."""
    return resolve_own_agents(conn, caller, [handle])[handle].id if handle else None


def list_accounts(conn: Connection, caller: Caller, paging: Paging) -> Page[comms_pb2.Account]:
    first, _, after = (paging.after() or _SECTIONS[0]).partition(":")
    if first not in _SECTIONS:
        raise bad_token()
    found: list[tuple[str, AnyRow]] = []
    for section in _SECTIONS[_SECTIONS.index(first) :]:
        if len(found) == paging.most_rows:
            break
        rows = _SQL[section].rows(
            conn,
            caller_id=caller.id,
            owner_id=caller.owner_id,
            after=id_in_token(after) if section == "ForeignAgents" else after,
            most=paging.most_rows - len(found),
        )
        found += ((f"{section}:{row.sort_key}", row) for row in rows)
        after = ""
    return paging.page(found, lambda each: each[0], lambda each: to_account(each[1]))


def subtrees(conn: Connection, root_ids: Iterable[str]) -> list[str]:
    """These agents, and then all under them."""
    return _SQL["Subtrees"].column(conn, ids=id_array(root_ids))
