"""The agents around a vantage, with their presence."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules.handles import unknown_handles
from compass_core.rules.paging import Page, Paging
from compass_core.store.base import accounts, presence

_SQL = load_queries(__file__)

PRESENCES = {
    "idle": pb.AGENT_PRESENCE_IDLE,
    "working": pb.AGENT_PRESENCE_WORKING,
    "waiting": pb.AGENT_PRESENCE_WAITING,
    "offline": pb.AGENT_PRESENCE_OFFLINE,
    "disconnected": pb.AGENT_PRESENCE_DISCONNECTED,
}

# Up to this many, a scope is walked for each page. A larger one is picked out of the owner's
# agents in the order of their handles, so that all its pages together read each agent once.
_MOST_WALKED = 2_000


def get_roster(
    conn: Connection, caller: Caller, request: pb.GetRosterRequest
) -> Page[pb.RosterEntry]:
    if request.scope not in pb.RosterScope.values():
        raise InvalidArgument(
            f"{request.scope} is not a roster scope. Use NEIGHBORHOOD, SUBTREE or OWNER."
        )
    paging = Paging("roster", request.page_size, request.page_token)
    vantage: Caller | accounts.Named = caller
    if typed := request.vantage_handle:
        found = accounts.look_up(conn, caller, [typed], agents_only=True)
        if typed not in found:
            raise unknown_handles([typed], "agent")
        vantage = found[typed]

    scope = pb.RosterScope.Name(request.scope).removeprefix("ROSTER_SCOPE_").lower()
    if scope == "subtree" and not vantage.is_agent:
        scope = "owner"
    page = {"caller_id": caller.id, "after": paging.after(), "most": paging.most_rows}
    ids = []
    if scope != "owner":
        walk = _SQL["Subtree" if scope == "subtree" else "NeighborhoodBelowRoots"]
        ids = walk.column(conn, vantage_id=vantage.id, most=_MOST_WALKED + 1)
    if 0 < len(ids) <= _MOST_WALKED:
        rows = _SQL["RosterOfIds"].rows(conn, ids=id_array(ids), **page)
    else:
        rows = _SQL["RosterOfOwner"].rows(
            conn, owner_id=vantage.owner_id, vantage_id=vantage.id, scope=scope, **page
        )
    # Whoever is shown a state must get an event when it ends, so its start goes on record too.
    if unrecorded := [row.id for row in rows if row.state != row.recorded_state]:
        states = presence.record(conn, unrecorded)
        rows = [row._replace(state=states.get(row.id, row.state)) for row in rows]
    return paging.page(rows, lambda row: row.handle, _to_entry)


def _to_entry(row: AnyRow) -> pb.RosterEntry:
    return pb.RosterEntry(
        agent_account_id=row.id,
        handle=row.handle,
        display_name=row.display_name,
        parent_agent_id=row.parent_id,
        presence=PRESENCES[row.state],
        activity=row.activity,
        activity_at_unix_ms=row.activity_at_unix_ms,
    )
