"""A team's channels: which they are, and where they hang."""

from collections.abc import Sequence

from compass.names import fold
from compass.v1 import comms_pb2
from compass.v1 import team_pb2 as pb
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.rules.names import check_label, clean_place_name, distinct_name, quoted
from compass_core.store.channels import channel_reads, channels
from compass_core.store.teams.participants import KINDS, Participants, is_tree
from compass_core.store.teams.run import Run, at


def apply(run: Run, wanted: Sequence[pb.TeamChannel]) -> dict[str, str]:
    """Returns their ids by key."""
    ids = _known(run, wanted)
    taken = set(ids.values())
    for each in wanted:
        with at(each.line):
            if each.key in ids:
                _make_way(run, run.standing.channels[ids[each.key]], each)
    for each in wanted:
        with at(each.line):
            if each.key not in ids:
                taken.add(ids.setdefault(each.key, _find_or_create(run, each, taken)))
            Participants(run, _put_in_place(run, ids[each.key], each), each).apply()
    for channel_id in run.subjects("channel", *KINDS):
        if channel_id in taken or (dropped := run.standing.channels.get(channel_id)) is None:
            continue
        if run.made_of(channel_id, "channel"):
            run.doom(channel_id)
        elif not dropped.archived and run.caller.id in dropped.member_account_ids:
            Participants(run, dropped, pb.TeamChannel()).apply()
    # One that is archived stays known by its key, to come back by it.
    archived = {id for id, each in run.standing.channels.items() if each.archived}
    run.channel_ids = {
        key: id
        for key, id in run.channel_ids.items()
        if id not in taken and (id in archived or run.made_of(id, "channel"))
    } | ids
    return ids


def prune(run: Run, kept_ids: set[str]) -> None:
    """Its members and its access list stay, as its history does."""
    for channel_id in sorted(set(run.subjects("channel")) - kept_ids):
        channel = run.standing.channels.get(channel_id, comms_pb2.Channel(archived=True))
        words = f"channel {channel.name}"
        if run.prunes(("channel", channel_id, ""), words, holds=not channel.archived):
            request = comms_pb2.UpdateChannelRequest(channel_id=channel_id, archived=True)
            channels.update_channel(run.conn, run.caller, request, run.limits)


def _anchor_id(run: Run, wanted: pb.TeamChannel) -> str:
    return run.find(wanted.anchor, agents_only=True) if wanted.HasField("anchor") else ""


def _known(run: Run, wanted: Sequence[pb.TeamChannel]) -> dict[str, str]:
    """Those that the team knows by their keys. One of another kind is another channel."""
    known = {}
    for each in wanted:
        check_label(each.key, "channel's key")
        channel = run.standing.channels.get(run.channel_ids.get(each.key, ""))
        if channel and (is_tree(channel), channel.queue) == (each.tree, each.queue):
            known[each.key] = channel.id
    if len({each.key for each in wanted}) < len(wanted):
        raise InvalidArgument("Two channels have one key. Give each its own.")
    return known


def _make_way(run: Run, channel: comms_pb2.Channel, wanted: pb.TeamChannel) -> None:
    """Frees the name of one that is to be renamed or moved, as another may be about to take it."""
    if (channel.name, channel.parent_agent_id) != (wanted.name.strip(), _anchor_id(run, wanted)):
        _rename(run, channel.id, distinct_name("", channel.id, run.limits))


def _rename(run: Run, channel_id: str, name: str) -> comms_pb2.Channel:
    request = comms_pb2.UpdateChannelRequest(channel_id=channel_id, name=name, archived=False)
    return channels.update_channel(run.conn, run.caller, request, run.limits)


def _find_or_create(run: Run, wanted: pb.TeamChannel, taken: set[str]) -> str:
    conn, caller, anchor_id = run.conn, run.caller, _anchor_id(run, wanted)
    name = clean_place_name(wanted.name, "channel name", run.limits)
    for channel_id in run.standing.own_channels.get((anchor_id, fold(name)), ()):
        if channel_id not in taken:
            return channel_id
    anchor = run.standing.full_name(anchor_id)
    request = comms_pb2.CreateChannelRequest(
        name=name, parent_agent_handle=anchor, queue=wanted.queue, refuse_look_alike=True
    )
    if wanted.tree:
        request.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
    channel = channels.create_channel(conn, caller, request, run.limits)
    kind = "tree " * wanted.tree + ("queue" if wanted.queue else "channel")
    run.made(("channel", channel.id, ""), f"{kind} {name} {_place(run, anchor_id)}")
    return channel.id


def _put_in_place(run: Run, channel_id: str, wanted: pb.TeamChannel) -> comms_pb2.Channel:
    # Loaded anew, since moves have changed who participates.
    channel, name = channel_reads.load(run.conn, run.caller, channel_id), wanted.name.strip()
    before = run.standing.channels.get(channel_id, channel)
    for field, now in ("tree", is_tree(channel)), ("queue", channel.queue):
        if getattr(wanted, field) != now:
            raise FailedPrecondition(
                f"The channel {quoted(channel.name)} exists with `{field}: {str(now).lower()}`, "
                "which cannot change. Write that or, for a new channel, change this one's name, "
                "or free it with `compass channel rename`."
            )
    if before.archived:
        run.made(("channel", channel.id, ""), f"channel {name}, out of the archive")
    if before.name != name:
        run.changed(f"channel {name}: was named {before.name}")
    if channel.parent_agent_id != (anchor_id := _anchor_id(run, wanted)):
        move = comms_pb2.ReparentChannelRequest(
            channel_id=channel.id, new_parent_agent_handle=run.standing.full_name(anchor_id)
        )
        channel = channels.reparent_channel(run.conn, run.caller, move)
        run.changed(f"channel {name}: now {_place(run, anchor_id)}")
    return _rename(run, channel.id, name) if channel.archived or channel.name != name else channel


def _place(run: Run, anchor_id: str) -> str:
    return f"on {run.standing.name(anchor_id)}" if anchor_id else "at the root"
