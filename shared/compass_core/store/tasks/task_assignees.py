"""Who can be given a task, and how those who have one are shown."""

from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument, NotFound
from compass_core.ids import parse_id
from compass_core.rules.handles import parse_reference
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page, bad_token, id_in_token
from compass_core.rules.task_fields import bounded_paging
from compass_core.settings import Settings

_SQL = load_queries(__file__)

_SOUGHT = {
    pb.ASSIGNEE_TYPE_UNSPECIFIED: "assignee",
    pb.ASSIGNEE_TYPE_USER: "person",
    pb.ASSIGNEE_TYPE_AGENT: "agent",
}


def describe(conn: Connection, ids: Collection[str]) -> dict[str, pb.Assignee]:
    """By id. Authors are named through this too, so that one identity always reads the same."""
    return {row.id: _to_assignee(row) for row in _SQL["Describe"].rows(conn, ids=id_array(ids))}


def requested(request: pb.CreateTaskRequest | pb.UpdateTaskRequest) -> pb.AssigneeRef | None:
    """The assignee that a request names in either of its fields. None if it has neither."""
    if not request.HasField("assignee_user_id"):
        return request.assignee if request.HasField("assignee") else None
    if request.HasField("assignee"):
        raise InvalidArgument(
            "The request has both assignee and the legacy assignee_user_id. Send only assignee."
        )
    if not request.assignee_user_id:
        return pb.AssigneeRef()
    return pb.AssigneeRef(type=pb.ASSIGNEE_TYPE_USER, id=request.assignee_user_id)


def find(conn: Connection, caller: Caller, ref: pb.AssigneeRef) -> pb.Assignee | None:
    """Whom `ref` names, available or not. None if it names nobody."""
    if ref.type not in _SOUGHT:
        raise InvalidArgument(f"{ref.type} is not an assignee type. Use USER or AGENT.")
    if ref.id and ref.handle:
        raise InvalidArgument("The assignee has both an id and a handle. Give only one.")
    if not (ref.id or ref.handle):
        if ref.type:
            raise InvalidArgument(
                "The assignee has a type and no id. Add the id, or for nobody drop the type too."
            )
        return None
    for candidate in _candidates(conn, caller, ref):
        if _SQL["IsKnown"].value(conn, id=candidate, owner_id=caller.owner_id):
            assignee = describe(conn, [candidate])[candidate]
            if ref.type in (assignee.type, pb.ASSIGNEE_TYPE_UNSPECIFIED):
                return assignee
    raise NotFound(
        f"No {_SOUGHT[ref.type]} was found for {quoted(ref.id or ref.handle)}. List the task "
        "assignees: an agent needs a grant here, and somebody else's is `owner/name`."
    )


def ids_to_list(conn: Connection, caller: Caller, ref: pb.AssigneeRef) -> list[str]:
    """As `find`, with "" for nobody. A handle that nobody has now means the retired agents."""
    try:
        assignee = find(conn, caller, ref)
    except NotFound:
        if (name := parse_reference(ref.handle)) and (
            retired := _SQL["RetiredNamed"].column(
                conn, owner=name.owner, name=name.name, my_owner_id=caller.owner_id
            )
        ):
            return retired
        raise
    return [assignee.id if assignee else ""]


def mentioned_agent(conn: Connection, caller: Caller, mention: str) -> pb.Assignee | None:
    """A bare name is a person's first, as for an assignee."""
    with suppress(NotFound):
        named = find(conn, caller, pb.AssigneeRef(handle=mention))
        if named and named.available and named.type == pb.ASSIGNEE_TYPE_AGENT:
            return named
    return None


def choose(
    conn: Connection, caller: Caller, ref: pb.AssigneeRef, current: str | None, settings: Settings
) -> str | None:
    """The id to store. Naming the `current` assignee again is no new assignment."""
    assignee = find(conn, caller, ref)
    if assignee is None or assignee.id == current:
        return current if assignee else None
    if assignee.type == pb.ASSIGNEE_TYPE_AGENT and not settings.agents_enabled:
        raise FailedPrecondition(
            f"Agents are turned off on this server, so {assignee.handle} cannot be given a task. "
            "Assign a person, or ask an operator to set COMPASS_AGENTS_ENABLED=1."
        )
    if not assignee.available:
        raise FailedPrecondition(
            f"{assignee.handle} is unavailable: suspended, retired or without access to this "
            "workspace. Restore its access, or choose an available assignee."
        )
    return assignee.id


def list_assignees(conn: Connection, request: pb.ListTaskAssigneesRequest) -> Page[pb.Assignee]:
    paging = bounded_paging("assignees", request.page_size, request.page_token)
    section, _, after = (paging.after() or "Members").partition(":")
    if section not in ("Members", "GrantedAgents"):
        raise bad_token()
    found: list[AnyRow] = []
    if section == "Members":
        found += _SQL["Members"].rows(conn, after=after, most=paging.most_rows)
        after = ""
    most = paging.most_rows - len(found)
    found += _SQL["GrantedAgents"].rows(conn, after=id_in_token(after), most=most)
    described = describe(conn, [row.id for row in found])
    return paging.page(found, lambda row: row.sort_key, lambda row: described[row.id])


def _candidates(conn: Connection, caller: Caller, ref: pb.AssigneeRef) -> list[str]:
    if ref.id:
        return [parse_id(ref.id)]
    if (reference := parse_reference(ref.handle)) is None:
        return []
    row = _SQL["NamedBy"].one(
        conn, owner=reference.owner, name=reference.name, my_owner_id=caller.owner_id
    )
    return [each for each in row if each]


def _to_assignee(row: AnyRow) -> pb.Assignee:
    return pb.Assignee(
        type=pb.ASSIGNEE_TYPE_USER if row.kind == "user" else pb.ASSIGNEE_TYPE_AGENT,
        id=row.id,
        handle=f"{row.owner_handle}/{row.handle}" if row.owner_handle else row.handle,
        display_name=row.display_name,
        available=row.available,
    )
