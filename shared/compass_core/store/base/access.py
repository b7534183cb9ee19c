"""Checking keys, and recording that access was taken away."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.caller import Caller, Level
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition
from compass_core.ids import NO_ID

_SQL = load_queries(__file__)

_LEVELS = {
    None: Level.NONE,
    "read": Level.READ,
    "write": Level.WRITE,
    "member": Level.MEMBER,
    "admin": Level.ADMIN,
    "owner": Level.ADMIN,
}


class Credential(NamedTuple):
    key_hash: bytes
    # Empty: the workspace that the identity entered first.
    workspace_slug: str

    @classmethod
    def of(cls, caller: Caller) -> "Credential":
        return cls(caller.key_hash, caller.workspace_slug)


class AccessChanges(NamedTuple):
    version: int
    revoked_identity_ids: list[str]


def authenticate(conn: Connection, credentials: Sequence[Credential]) -> dict[Credential, Caller]:
    """The caller behind each credential. Those with no valid key are left out."""
    rows = _SQL["Authenticate"].rows(
        conn,
        hashes=[credential.key_hash for credential in credentials],
        slugs=[credential.workspace_slug for credential in credentials],
    )
    return {
        credentials[row.ordinal - 1]: Caller(
            id=row.id,
            handle=row.handle,
            is_agent=row.owner_id is not None,
            owner_id=row.owner_id or row.id,
            key_id=row.key_id,
            key_hash=credentials[row.ordinal - 1].key_hash,
            key_expires_at=row.key_expires_at,
            workspace_id=row.workspace_id or NO_ID,
            workspace_slug=row.slug or "",
            level=_LEVELS[row.level],
            access_version=row.version or 0,
            is_service=row.is_service,
            named_workspace=bool(credentials[row.ordinal - 1].workspace_slug),
        )
        for row in rows
    }


def narrow_access(conn: Connection) -> None:
    """Record that someone may have stopped being owed mail in the current workspace.

    Call it in every transaction that moves an agent or a channel, or removes or unsubscribes
    someone. API nodes then judge the mail that they hold again before handing it over.
    """
    _SQL["NarrowAccess"].run(conn)


def revoke_access(conn: Connection, identity_id: str, workspace_ids: Iterable[str]) -> None:
    """Record that an identity lost a key or its standing, so that its streams are checked."""
    revoke_many(conn, [identity_id], workspace_ids)


def revoke_many(
    conn: Connection, identity_ids: Iterable[str], workspace_ids: Iterable[str]
) -> None:
    _SQL["RevokeAccess"].run(
        conn, identity_ids=id_array(identity_ids), workspace_ids=id_array(workspace_ids)
    )


def recheck_agents(conn: Connection, agent_ids: Iterable[str]) -> None:
    """Have every node look again at these agents of the current workspace before it hands over."""
    _SQL["RecheckAgents"].run(conn, agent_ids=id_array(agent_ids))


def older_nodes_serve(conn: Connection) -> bool:
    """Whether the release before still serves. Its API nodes are the last to go."""
    return bool(_SQL["OlderNodesServe"].value(conn))


def refuse_while_upgrading(conn: Connection) -> None:
    """For what the API nodes of the release before would not keep to."""
    if older_nodes_serve(conn):
        raise FailedPrecondition("An older release is still running. Finish the upgrade first.")


def poll_access(conn: Connection, since: Mapping[str, int]) -> tuple[str, dict[str, AccessChanges]]:
    """Also the database's incarnation, which changes with every restart, restore and failover."""
    return _SQL["DatabaseIncarnation"].value(conn), access_changes(conn, since) if since else {}


def access_changes(conn: Connection, since: Mapping[str, int]) -> dict[str, AccessChanges]:
    """For each workspace, its version now and who was revoked after the version given."""
    rows = _SQL["AccessChanges"].rows(
        conn, workspace_ids=id_array(since), versions=list(since.values())
    )
    return {row.workspace_id: AccessChanges(row.version, row.revoked) for row in rows}
