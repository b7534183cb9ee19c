"""A team's channels: which they are, and where they hang."""

from collections.abc import Sequence

from compass.v1 import comms_pb2
from compass.v1 import team_pb2 as pb
from compass_core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from compass_core.rules.names import check_label, clean_place_name, quoted
from compass_core.store.channels import channel_names, channel_reads, channels
from compass_core.store.teams.participants import KINDS, Participants, is_tree
from compass_core.store.teams.run import Run, at


def apply(run: Run, wanted: Sequence[pb.TeamChannel]) -> dict[str, str]:
    """Returns their ids by key."""
    ids: dict[str, str] = {}
    lines: dict[str, int] = {}
    for each in wanted:
        with at(each.line):
            check_label(each.key, "channel's key")
            channel = _find_or_create(run, each)
            if each.key in ids or channel.id in lines:
                raise InvalidArgument("An earlier line has this same channel. Keep one.")
            ids[each.key], lines[channel.id] = channel.id, each.line
            Participants(run, _put_in_place(run, channel, each), each).apply()
    for channel_id in run.subjects("channel", *KINDS):
        if channel_id in lines or (dropped := run.standing.channels.get(channel_id)) is None:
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
        if id not in lines and (id in archived or run.made_of(id, "channel"))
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


def _find_or_create(run: Run, wanted: pb.TeamChannel) -> comms_pb2.Channel:
    conn, caller, anchor_id = run.conn, run.caller, _anchor_id(run, wanted)
    name = clean_place_name(wanted.name, "channel name", run.limits)
    # Loaded anew, since moves have changed who participates.
    if (known_id := run.channel_ids.get(wanted.key, "")) in run.standing.channels:
        return channel_reads.load(conn, caller, known_id)
    if alike := channel_names.look_alike(conn, caller, name, anchor_id or None, None):
        if alike.purpose != "ordinary":
            raise AlreadyExists(
                f"{quoted(alike.name)} is the name of a {alike.purpose} channel. Choose another."
            )
        return channel_reads.load(conn, caller, alike.id)
    anchor = run.standing.full_name(anchor_id)
    request = comms_pb2.CreateChannelRequest(
        name=name, parent_agent_handle=anchor, queue=wanted.queue
    )
    if wanted.tree:
        request.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
    channel = channels.create_channel(conn, caller, request, run.limits)
    kind = "tree " * wanted.tree + ("queue" if wanted.queue else "channel")
    run.made(("channel", channel.id, ""), f"{kind} {name} {_place(run, anchor_id)}")
    return channel


def _put_in_place(
    run: Run, channel: comms_pb2.Channel, wanted: pb.TeamChannel
) -> comms_pb2.Channel:
    conn, caller, name, old_name = run.conn, run.caller, wanted.name.strip(), channel.name
    for field, now in ("tree", is_tree(channel)), ("queue", channel.queue):
        if getattr(wanted, field) != now:
            raise FailedPrecondition(
                f"The channel {quoted(channel.name)} exists with `{field}: {str(now).lower()}`, "
                "which a team cannot change. Write that, or give this one another name."
            )
    if channel.archived:
        run.made(("channel", channel.id, ""), f"channel {name}, out of the archive")
    if old_name != name:
        run.changed(f"channel {name}: was named {old_name}")
    if channel.archived or old_name != name:
        update = comms_pb2.UpdateChannelRequest(channel_id=channel.id, name=name, archived=False)
        channel = channels.update_channel(conn, caller, update, run.limits)
    if channel.parent_agent_id != (anchor_id := _anchor_id(run, wanted)):
        move = comms_pb2.ReparentChannelRequest(
            channel_id=channel.id, new_parent_agent_handle=run.standing.full_name(anchor_id)
        )
        channel = channels.reparent_channel(conn, caller, move)
        run.changed(f"channel {name}: now {_place(run, anchor_id)}")
    return channel


def _place(run: Run, anchor_id: str) -> str:
    return f"on {run.standing.name(anchor_id)}" if anchor_id else "at the root"
