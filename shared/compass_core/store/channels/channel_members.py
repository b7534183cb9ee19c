"""Adding, removing, subscribing and unsubscribing the participants of a channel."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument, NotFound
from compass_core.rules.handles import check_handle_count
from compass_core.rules.names import clean_place_name, quoted, stored_fold
from compass_core.settings import Limits
from compass_core.store.base import accounts, events, sweep_set
from compass_core.store.base.accounts import Named
from compass_core.store.channels import channel_access, channel_reads, removals
from compass_core.store.channels.channel_access import SeenChannel

_SQL = load_queries(__file__)


@dataclass(frozen=True, slots=True)
class _Changes:
    """What a request asks for each account id, after remove has won, and then unsubscribe."""

    add: set[str]
    remove: set[str]
    subscribed: dict[str, bool]
    typed: dict[str, str]

    def listed(self, account_ids: Iterable[str]) -> str:
        return ", ".join(sorted(quoted(self.typed[each]) for each in account_ids))


def with_their_users(joining: Iterable[Named | Caller]) -> set[str]:
    return {each for account in joining for each in (account.id, account.owner_id)}


def add(conn: Connection, channel_id: str, account_ids: Collection[str]) -> list[str]:
    """Store unsubscribed members, and return those who are new."""
    return _on_accounts(conn, "AddMembers", channel_id, account_ids)


def remove(conn: Connection, channel_id: str, account_ids: Collection[str]) -> list[str]:
    """Return those who were members."""
    return _on_accounts(conn, "RemoveMembers", channel_id, account_ids)


def participants_among(conn: Connection, channel_id: str, account_ids: Collection[str]) -> set[str]:
    return set(_on_accounts(conn, "ParticipantsAmong", channel_id, account_ids))


def update_members(
    conn: Connection, caller: Caller, request: comms_pb2.UpdateChannelMembersRequest, limits: Limits
) -> comms_pb2.Channel:
    fields = (
        request.add_member_handles,
        request.remove_member_handles,
        request.subscribe_handles,
        request.unsubscribe_handles,
    )
    check_handle_count(limits, *fields)
    handles = [typed for field in fields for typed in field]
    channel = channel_access.require_sight(conn, caller, request.channel_id, lock=True)
    if not channel.participates and not _only_joins(conn, caller, channel, request, handles):
        raise channel_access.no_such_channel()
    _check_members_may_change(channel, request)
    named = accounts.resolve_members(conn, caller, handles)
    changes = _settle(request, named)
    if channel.purpose == "dm" and changes.add - participants_among(conn, channel.id, changes.add):
        channel = _convert_dm(conn, channel, request.convert_channel_name, limits)
    if channel.has_access_list:
        _check_access_list(conn, caller, channel, changes, named.values())
    _check(conn, channel, changes)
    if _cuts_off_others(caller, changes, named.values()):
        channel_access.check_may_moderate(caller, channel, "remove or unsubscribe others")
    _keep_removals(conn, caller, channel.id, changes)

    removed = remove(conn, channel.id, changes.remove)
    added = add(conn, channel.id, changes.add)
    toggled = _set_subscribed(conn, channel, changes.subscribed)
    affected = {*removed, *added, *toggled}
    updated = channel_reads.load(conn, caller, channel.id)
    if affected:
        events.record(conn, "channel_changed", channel.id, removed_account_ids=removed)
        sweep_set.reconcile_cursors(conn, channel.id, affected)
    return updated


def _check_members_may_change(
    channel: SeenChannel, request: comms_pb2.UpdateChannelMembersRequest
) -> None:
    follows_tree = channel.is_tree or channel.purpose == "coordination"
    if follows_tree and (request.add_member_handles or request.remove_member_handles):
        raise InvalidArgument(
            f"A {'TREE' if channel.is_tree else 'coordination'} channel takes its participants "
            "from the tree, so none can be added or removed. Move the agent instead."
        )
    if channel.purpose == "dm" and request.remove_member_handles:
        raise InvalidArgument("Nobody can be removed from a DM. Create a channel instead.")


def _convert_dm(conn: Connection, dm: SeenChannel, typed_name: str, limits: Limits) -> SeenChannel:
    """Subscribing the pair keeps it in the sweep set, so its cursors stay as they are."""
    if not typed_name:
        raise InvalidArgument(
            "Adding a third party turns a DM into a channel. Name it in convert_channel_name."
        )
    name = clean_place_name(typed_name, "channel name", limits)
    pair = _SQL["ConvertDm"].column(
        conn, channel_id=dm.id, name=name, folded_name=stored_fold(name)
    )
    _set_subscribed(conn, dm, dict.fromkeys(pair, True))
    return dm._replace(name=name, purpose="ordinary", group_id=None, mandatory=False)


def _only_joins(
    conn: Connection,
    caller: Caller,
    channel: SeenChannel,
    request: comms_pb2.UpdateChannelMembersRequest,
    handles: list[str],
) -> bool:
    """Whoever sees an EXPLICIT channel may add itself, and subscribe as it does so."""
    if channel.is_tree or not request.add_member_handles or request.remove_member_handles:
        return False
    named = accounts.look_up(conn, caller, handles, agents_only=False)
    return all(typed in named and named[typed].id == caller.id for typed in handles)


def _settle(request: comms_pb2.UpdateChannelMembersRequest, named: dict[str, Named]) -> _Changes:
    remove = {named[typed].id for typed in request.remove_member_handles}

    def staying(handles: Iterable[str]) -> list[Named]:
        return [named[typed] for typed in handles if named[typed].id not in remove]

    return _Changes(
        add=with_their_users(staying(request.add_member_handles)),
        remove=remove,
        subscribed={account.id: True for account in staying(request.subscribe_handles)}
        | {account.id: False for account in staying(request.unsubscribe_handles)},
        typed={account.id: typed for typed, account in named.items()},
    )


def _cuts_off_others(caller: Caller, changes: _Changes, named: Iterable[Named]) -> bool:
    """A person's own agents are not others: nobody could leave without taking them along."""
    return any(
        each.id in changes.remove or changes.subscribed.get(each.id) is False
        for each in named
        if caller.id not in (each.id, each.owner_id)
    )


def _check_access_list(
    conn: Connection,
    caller: Caller,
    channel: SeenChannel,
    changes: _Changes,
    named: Iterable[Named],
) -> None:
    others = {each.id for each in named if caller.id not in (each.id, each.owner_id)}
    joining = changes.add - participants_among(conn, channel.id, changes.add)
    # A person may leave, and take their agents along.
    cut_off = changes.remove & others if caller.is_person else changes.remove
    if joining or cut_off or others & changes.subscribed.keys():
        channel_access.check_may_change(caller, channel, "members")
    wanted = changes.add | {each for each, subscribed in changes.subscribed.items() if subscribed}
    if denied := _on_accounts(conn, "DeniedAmong", channel.id, wanted):
        raise FailedPrecondition(
            f"This channel's access list denies {changes.listed(denied)}. Clear that rule first."
        )


def let_in(conn: Connection, channel: SeenChannel, agents: Collection[Named]) -> list[str]:
    """For a person: make these agents subscribed participants. Returns who became a member."""
    agent_ids, added = [each.id for each in agents], []
    if not channel.is_tree:
        removals.undo(conn, channel.id, agent_ids)
        added = add(conn, channel.id, with_their_users(agents))
    if outsiders := set(agent_ids) - participants_among(conn, channel.id, agent_ids):
        names = ", ".join(quoted(each.handle) for each in agents if each.id in outsiders)
        raise FailedPrecondition(
            f"{names} cannot read this channel, being denied by another rule or not under its "
            "anchor. Change that first."
        )
    _set_subscribed(conn, channel, dict.fromkeys(agent_ids, True))
    sweep_set.reconcile_cursors(conn, channel.id, agent_ids)
    return added


def drop_subscriptions(
    conn: Connection, caller: Caller, channel_id: str, account_ids: Collection[str]
) -> None:
    """Unlike unsubscribing, it also takes those that rest, or that a policy overrides."""
    channel = channel_access.require_participation(conn, caller, channel_id, lock=True)
    channel_access.check_may_change(caller, channel, "members")
    if not channel.is_kept_by(caller):
        channel_access.check_may_moderate(caller, channel, "unsubscribe others")
    _set_subscribed(conn, channel, dict.fromkeys(account_ids, False))
    events.record(conn, "channel_changed", channel_id)
    sweep_set.reconcile_cursors(conn, channel_id, account_ids)


def _keep_removals(conn: Connection, caller: Caller, channel_id: str, changes: _Changes) -> None:
    if caller.is_person:
        # Also of an agent that is no member just now, or it could dodge by leaving first.
        removals.record(conn, channel_id, changes.remove)
        removals.undo(conn, channel_id, changes.add)
    elif kept_out := removals.kept_out(conn, channel_id, changes.add):
        raise NotFound(
            f"{changes.listed(kept_out)} cannot be added: a person removed that agent, or one "
            "that spawned it, from this channel. Ask a person to add it."
        )


def _check(conn: Connection, channel: SeenChannel, changes: _Changes) -> None:
    listed = changes.listed
    toggled = changes.subscribed.keys() - changes.add
    if outsiders := toggled - participants_among(conn, channel.id, toggled):
        cure = "Move them under its anchor" if channel.is_tree else "Add them"
        raise NotFound(f"Not found among the participants: {listed(outsiders)}. {cure} first.")
    if channel.mandatory and not all(changes.subscribed.values()):
        raise InvalidArgument(
            "Nobody can unsubscribe from a mandatory channel. Unless it is a DM or a "
            "coordination channel, change its policy or leave it."
        )
    if channel.owner_id in changes.remove:
        raise InvalidArgument(
            f"{listed([channel.owner_id])} owns the channel and cannot be removed. "
            "Change the policy first."
        )
    if channel.purpose == "home" and (
        residents := _on_accounts(conn, "ResidentsAmong", channel.id, changes.remove)
    ):
        raise InvalidArgument(
            f"{listed(residents)} cannot be removed: a home channel keeps its agent and that "
            "agent's user. Remove only its guests."
        )
    # An account that is both added and removed is the user of an agent that is being added.
    needed = changes.add & changes.remove
    needed.update(_on_accounts(conn, "UsersOfStayingAgents", channel.id, changes.remove))
    if needed:
        raise InvalidArgument(
            f"{listed(needed)} cannot be removed while an agent of theirs stays. "
            "Remove their agents too."
        )


def _set_subscribed(
    conn: Connection, channel: SeenChannel, subscribed: Mapping[str, bool]
) -> list[str]:
    if not subscribed:
        return []
    return _SQL["SetOverrides" if channel.is_tree else "SetMembersSubscribed"].column(
        conn,
        channel_id=channel.id,
        account_ids=id_array(subscribed),
        subscribed=list(subscribed.values()),
    )


def _on_accounts(
    conn: Connection, query: str, channel_id: str, account_ids: Collection[str]
) -> list[str]:
    if not account_ids:
        return []
    return _SQL[query].column(conn, channel_id=channel_id, account_ids=id_array(account_ids))
