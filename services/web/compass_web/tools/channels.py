"""Listing, creating, moving and subscribing to channels."""

from collections.abc import Sequence

from pydantic import Field

from compass.names import agents_named, fold
from compass.v1 import comms_pb2
from compass_client import InvalidArgument
from compass_web.tools.results import Result, compact, page
from compass_web.tools.session import Session
from compass_web.tools.tool import Arguments, ChannelName, Name, Paged, tool


class ListChannels(Paged):
    query: str = Field("", description="Only channels whose name contains this.")


async def list_channels(session: Session, given: ListChannels) -> Result:
    """List the channels and DMs that you can see. You can read those marked `participating`, and
    post there unless a rule forbids it. Those marked `subscribed` deliver every post to you."""
    query = fold(given.query).removeprefix("#")
    found = [each for each in await session.client.list_channels() if query in fold(each.name)]
    found.sort(key=lambda each: (_is_dm(each), each.name, each.id))
    shown = await _describe(session, found[given.offset : given.offset + given.limit])
    return page("channels", shown, given.offset, len(found))


class CreateChannel(Arguments):
    name: Name
    anchor: str = Field("", description="The agent that it hangs on.")
    tree: bool = Field(
        False, description="The anchor and all agents below it participate, instead of `members`."
    )
    queue: bool = Field(False, description="Each post without replyTo is a job for one subscriber.")
    members: list[Name] = Field([], description="Handles of people and agents, besides you.")


async def create_channel(session: Session, given: CreateChannel) -> Result:
    """Create a channel. Nobody is subscribed at first, not even you: call subscribe_to_channel."""
    channel = await session.client.create_channel(
        given.name,
        anchor=given.anchor,
        tree=given.tree,
        queue=given.queue,
        members=given.members,
        refuse_look_alike=True,
    )
    return (await _describe(session, [channel]))[0]


class MoveChannel(Arguments):
    channel: ChannelName
    anchor: str = Field(description='The agent to hang it on, or "" for none.')


async def move_channel(session: Session, given: MoveChannel) -> Result:
    """Hang a channel on another agent. A tree channel's participants become that agent's
    subtree, which may leave you out."""
    channel = await session.client.move_channel(given.channel, anchor=given.anchor.strip())
    return (await _describe(session, [channel]))[0]


class Subscribe(Arguments):
    channel: ChannelName
    handles: list[Name] = Field([], description="The participants to subscribe. Default: you.")
    subscribed: bool = Field(True, description="false unsubscribes, and drops unacked posts.")


async def subscribe_to_channel(session: Session, given: Subscribe) -> Result:
    """Have a channel's future posts delivered to wait_for_messages, or stop that. Subscribing
    yourself joins a channel that is open to you. An @mention arrives without a subscription."""
    client, me = session.client, session.me
    channel = await client.get_channel(given.channel)
    handles = given.handles or [(await session.names([me.id])).get(me.id, me.handle)]
    if given.subscribed:
        joins = not (given.handles or _is_tree(channel) or me.id in channel.member_account_ids)
        channel = await client.update_members(
            channel, add=handles if joins else (), subscribe=handles
        )
    else:
        named = agents_named(handles, await client.list_accounts(), me)
        if any(each.agent.home_channel_id == channel.id for each in named):
            raise InvalidArgument("An agent always gets the posts of its own home channel.")
        channel = await client.update_members(channel, unsubscribe=handles)
    return (await _describe(session, [channel]))[0]


async def _describe(session: Session, channels: Sequence[comms_pb2.Channel]) -> list[Result]:
    me = session.me
    names = await session.names(
        account_id
        for each in channels
        for account_id in (each.parent_agent_id, each.owner_account_id, *_dm_members(each))
    )
    groups = {}
    if any(each.group_id for each in channels):
        groups = {group.id: group.name for group in await session.client.list_groups()}
    described = []
    for each in channels:
        participating = me.id in each.member_account_ids
        is_delivered = each.mandatory_subscription or each.id == me.agent.home_channel_id
        if anchor := names.get(each.parent_agent_id):
            name = f"@{anchor}/{each.name}"
        else:
            name = f"{groups[each.group_id]}/{each.name}" if each.group_id in groups else each.name
        described.append(
            compact(
                id=each.id,
                name="" if _is_dm(each) else name,
                dmBetween=[names.get(member, member) for member in _dm_members(each)],
                tree=_is_tree(each),
                queue=each.queue,
                jobsWaiting=each.queue
                and participating
                and (await session.client.get_queue(each)).waiting,
                members=each.member_count,
                participating=participating,
                subscribed=participating and (is_delivered or me.id in each.subscriber_account_ids),
                onlyPoster=names.get(each.owner_account_id),
            )
        )
    return described


def _is_dm(channel: comms_pb2.Channel) -> bool:
    return channel.kind == comms_pb2.CHANNEL_KIND_DM


def _is_tree(channel: comms_pb2.Channel) -> bool:
    return channel.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE


def _dm_members(channel: comms_pb2.Channel) -> Sequence[str]:
    return channel.member_account_ids if _is_dm(channel) else ()


TOOLS = [
    tool(list_channels, read_only=True),
    tool(create_channel),
    tool(move_channel),
    tool(subscribe_to_channel),
]
