"""Sorts agents and channels into the sidebar's five bands. Each channel lands in exactly one."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from compass.v1 import comms_pb2 as pb

Membership = Literal["none", "joined", "subscribed"]


@dataclass
class AgentNode:
    account: pb.Account
    # Its home channel first.
    channels: list[pb.Channel] = field(default_factory=list)
    children: list["AgentNode"] = field(default_factory=list)


@dataclass
class Space:
    group: pb.ChannelGroup
    path: str
    channels: list[pb.Channel] = field(default_factory=list)


@dataclass
class Bands:
    agents: list[AgentNode] = field(default_factory=list)
    spaces: list[Space] = field(default_factory=list)
    root: list[pb.Channel] = field(default_factory=list)
    direct: list[pb.Channel] = field(default_factory=list)
    browse: list[pb.Channel] = field(default_factory=list)


def membership(channel: pb.Channel, account_id: str) -> Membership:
    if account_id in channel.subscriber_account_ids:
        return "subscribed"
    return "joined" if account_id in channel.member_account_ids else "none"


def derive_bands(
    viewer_id: str,
    accounts: Iterable[pb.Account],
    channels: Iterable[pb.Channel],
    groups: Iterable[pb.ChannelGroup],
) -> Bands:
    """Everything is in the order of its name, so a new or moved row has one place."""
    agents = [each for each in accounts if each.HasField("agent")]
    agents.sort(key=lambda each: (_in_order(each.handle), each.id))
    nodes = {each.id: AgentNode(each) for each in agents}
    homes = {each.agent.home_channel_id: nodes[each.id] for each in agents}
    spaces = _spaces({each.id: each for each in groups})
    bands = Bands(agents=_link(nodes))
    for channel in sorted(channels, key=lambda each: (_in_order(each.name), each.id)):
        if membership(channel, viewer_id) == "none":
            bands.browse.append(channel)
        elif channel.kind != pb.CHANNEL_KIND_CHANNEL:
            bands.direct.append(channel)
        elif home_of := homes.get(channel.id):
            home_of.channels.insert(0, channel)
        elif place := nodes.get(channel.parent_agent_id) or spaces.get(channel.group_id):
            place.channels.append(channel)
        else:
            bands.root.append(channel)
    in_use = (space for space in spaces.values() if space.channels)
    bands.spaces = sorted(in_use, key=lambda space: (_in_order(space.path), space.group.id))
    return bands


def _in_order(name: str) -> str:
    """A sort key that puts `worker-2` before `worker-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _link(nodes: Mapping[str, AgentNode]) -> list[AgentNode]:
    """Hang each node on its parent, and return the roots."""
    parents = {id_: node.account.agent.parent_agent_id for id_, node in nodes.items()}
    # Two moves, seen one at a time, can look like a cycle for a moment. Cut it.
    walked_from: dict[str, str] = {}
    for start in nodes:
        at = start
        while at in nodes and at not in walked_from:
            walked_from[at] = start
            at = parents[at]
        if walked_from.get(at) == start:
            parents[at] = ""
    roots: list[AgentNode] = []
    for id_, node in nodes.items():
        parent = nodes.get(parents[id_])
        (parent.children if parent else roots).append(node)
    return roots


def _spaces(groups: Mapping[str, pb.ChannelGroup]) -> dict[str, Space]:
    def path(group: pb.ChannelGroup) -> str:
        parent = groups.get(group.parent_group_id)
        return f"{path(parent)} / {group.name}" if parent else group.name

    return {
        id_: Space(group, path(group))
        for id_, group in groups.items()
        if group.visibility == pb.CHANNEL_GROUP_VISIBILITY_SHARED
    }
