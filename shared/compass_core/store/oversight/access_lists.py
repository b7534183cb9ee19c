"""Reading and setting a channel's access list. What it means is in `definitions/common.sql`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.names import is_id
from compass.v1 import channel_access_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument, NotFound
from compass_core.rules.handles import check_handle_count, unknown_handles
from compass_core.rules.names import quoted, refuse_nul
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.base import access, accounts, events, identities, sweep_set
from compass_core.store.channels import channel_access, channel_members, channel_names
from compass_core.store.channels.channel_access import SeenChannel

_SQL = load_queries(__file__)

_MOST_RULES = 1_000


def get_access(conn: Connection, caller: Caller, channel: str) -> pb.ChannelAccess:
    found = _find(conn, caller, _channel_id(conn, caller, channel))
    if not (found.participates or found.is_kept_by(caller)):
        raise channel_access.no_such_channel()
    return _load(conn, caller, found)


def set_access(
    conn: Connection, caller: Caller, request: pb.SetChannelAccessRequest, limits: Limits
) -> tuple[pb.ChannelAccess, list[str]]:
    """Also returns those who began or ceased to participate."""
    fields = request.deny_handles, request.read_handles, request.clear_handles
    check_handle_count(limits, *fields)
    channel = _find(conn, caller, _channel_id(conn, caller, request.channel))
    _check_settable(caller, channel, request)
    access.refuse_while_upgrading(conn)
    denied, reading, cleared = (_agents(conn, caller, channel.id, each) for each in fields)
    if len(denied | reading | cleared) < len(denied) + len(reading) + len(cleared):
        raise InvalidArgument("An agent is named for two things. Give each agent one.")

    # Or an agent's move could miss the new list, and get round it.
    ruled_ids = [each.id for each in denied | reading]
    for owner_id in _SQL["OwnersOfTrees"].column(conn, id=channel.id, ids=id_array(ruled_ids)):
        agents.lock_tree(conn, owner_id)
    channel = _find(conn, caller, channel.id, lock=True)
    _check_settable(caller, channel, request)

    before = set(_SQL["AllParticipants"].column(conn, id=channel.id))
    gone = _SQL["ClearRules"].rows(conn, id=channel.id, ids=id_array(each.id for each in cleared))
    # Or one that was let in only to read could now post.
    if guest_ids := channel_members.remove(
        conn, channel.id, [r.agent_id for r in gone if r.has_let_in]
    ):
        sweep_set.reconcile_cursors(conn, channel.id, guest_ids)
    for level, some in ("deny", denied), ("read", reading):
        ids = id_array(each.id for each in some)
        _SQL["SetRules"].run(conn, id=channel.id, ids=ids, level=level, subtree=request.subtree)
    private = request.private if request.HasField("private") else None
    hidden_from = _SQL["MarkChannel"].value(conn, id=channel.id, private=private)
    if reading:
        added_ids = channel_members.let_in(conn, channel, reading)
        _SQL["NoteLetIn"].run(conn, id=channel.id, ids=id_array(added_ids))
    if len((changed := _load(conn, caller, channel)).rules) > _MOST_RULES:
        raise FailedPrecondition(
            f"A channel has at most {_MOST_RULES} rules. Use one for a whole subtree."
        )
    after = set(_SQL["AllParticipants"].column(conn, id=channel.id))
    removed = sorted(before - after)
    events.record(
        conn, "channel_changed", channel.id, removed_account_ids=removed, hidden_from=hidden_from
    )
    access.narrow_access(conn)
    return changed, list(before ^ after)


def _check_settable(
    caller: Caller, channel: SeenChannel, request: pb.SetChannelAccessRequest
) -> None:
    if channel.purpose != "ordinary":
        raise InvalidArgument(f"A {channel.purpose} channel has no access list. Create a channel.")
    if not channel.is_kept_by(caller):
        raise NotFound(
            "Only this channel's owner, its anchor's or an admin may set its access. Ask them."
        )
    if channel.is_queue and request.read_handles:
        raise InvalidArgument("A queue's workers must be able to answer. Deny the agent instead.")


def _find(conn: Connection, caller: Caller, channel_id: str, *, lock: bool = False) -> SeenChannel:
    is_admin = caller.level is Level.ADMIN
    channel = channel_access.find(conn, caller, channel_id, lock=lock, even_unseen=is_admin)
    if channel is None:
        raise channel_access.no_such_channel()
    return channel


def _channel_id(conn: Connection, caller: Caller, typed: str) -> str:
    refuse_nul(typed := typed.strip(), "channel name")
    if not typed or is_id(typed):
        return typed
    try:
        return channel_names.find(conn, caller, typed)
    except NotFound:
        if caller.level is not Level.ADMIN:
            raise
    place, _, name = typed.rpartition("/")
    anchor = identities.find_agent(conn, caller, place) if place.startswith("@") else None
    if place.startswith("@") and anchor is None:
        raise channel_access.no_such_channel()
    ids = _SQL["OrdinaryNamed"].column(conn, name=name, anchor_id=anchor and anchor.id)
    if len(ids) > 1:
        raise FailedPrecondition(
            f"The name {quoted(typed)} is ambiguous. Write @OWNER/ANCHOR/NAME, or use one of the "
            f"ids {', '.join(ids)}."
        )
    if not ids:
        raise channel_access.no_such_channel()
    return str(ids[0])


def _agents(
    conn: Connection, caller: Caller, channel_id: str, handles: Sequence[str]
) -> set[accounts.Named]:
    """Those that the caller sees, or that have a rule here. An admin may name any."""
    found = accounts.look_up(conn, caller, handles, agents_only=True)
    for typed in set(handles) - found.keys():
        agent = identities.find_agent(conn, caller, typed)
        if agent and _SQL["IsNameable"].value(
            conn, id=channel_id, agent_id=agent.id, is_admin=caller.level is Level.ADMIN
        ):
            found[typed] = accounts.Named(agent.id, agent.handle, True, agent.owner_id)
    if misses := [typed for typed in handles if typed not in found]:
        raise unknown_handles(misses, "agent")
    return set(found.values())


def _load(conn: Connection, caller: Caller, channel: SeenChannel) -> pb.ChannelAccess:
    name, is_private = _SQL["NameAndPrivacy"].one(conn, id=channel.id)
    rules = [
        pb.AccessRule(
            agent_account_id=row.agent_id,
            agent_name=row.name,
            level=pb.AccessLevel.Value(f"ACCESS_LEVEL_{row.level.upper()}"),
            subtree=row.subtree,
        )
        for row in _SQL["Rules"].rows(conn, id=channel.id)
    ]
    return pb.ChannelAccess(
        channel_id=channel.id,
        channel_name=name,
        private=is_private,
        rules=rules,
        ordinary=channel.purpose == "ordinary",
        kept_by_caller=channel.is_kept_by(caller),
    )
