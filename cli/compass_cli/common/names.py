"""Between what people type and read, and the ids on the wire."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Self

import click

from compass.names import fold, group_paths, is_id
from compass.v1 import comms_pb2
from compass_client import Client, NotFound

_COORDINATION_GROUP = "__coordination__"

channel_argument = click.argument("name", metavar="CHANNEL")


def handle(_ctx: click.Context, _param: click.Parameter, typed: str | None) -> str | None:
    """A click callback."""
    return None if typed is None else bare_handle(typed)


def bare_handle(typed: str) -> str:
    """`@Scout` is `scout`. An empty one would mean "nobody" to the server."""
    if not (bare := fold(typed).removeprefix("@")):
        raise click.BadParameter("The handle is empty.")
    return bare


def _handle_and_no_id(_ctx: click.Context, _param: click.Parameter, typed: str) -> str:
    """An id here means that the agent was left out, or that two arguments were swapped."""
    if is_id(typed):
        raise click.BadParameter("That is an id, and an agent's handle goes here.")
    return bare_handle(typed)


agent_argument = click.argument("name", metavar="AGENT", callback=_handle_and_no_id)


class Directory:
    """The accounts and groups that the caller sees, under the names that the caller would type."""

    def __init__(
        self,
        me: comms_pb2.Account,
        accounts: list[comms_pb2.Account],
        groups: list[comms_pb2.ChannelGroup],
    ) -> None:
        self.me = me
        self.accounts = {account.id: account for account in accounts}
        self.groups = {group.id: group for group in groups}
        self._paths = group_paths(groups)
        self._my_owner = me.agent.owner_user_id or me.id
        self._user_handles = {each.handle for each in accounts if each.HasField("user")}

    @classmethod
    async def load(cls, client: Client) -> Self:
        me = (await client.whoami()).account
        return cls(me, await client.list_accounts(), await client.list_groups())

    def name(self, account_id: str, unseen: str = "") -> str:
        """`name` or `owner/name`. For somebody out of sight, `unseen` or else the id."""
        account = self.accounts.get(account_id)
        if account is None:
            return unseen or account_id
        owner_id = account.agent.owner_user_id
        is_clear = owner_id == self._my_owner and account.handle not in self._user_handles
        return account.handle if is_clear else self._full_name(account)

    def channel_name(self, channel: comms_pb2.Channel) -> str:
        if channel.parent_agent_id:
            return f"@{self.name(channel.parent_agent_id)}/{channel.name}"
        if is_dm(channel):
            return channel.id
        group = self.groups.get(channel.group_id)
        return (
            f"{self.group_path(group.id)}/{channel.name}"
            if group and not is_reserved(group)
            else f"#{channel.name}"
        )

    def group_path(self, group_id: str) -> str:
        return self._paths.get(group_id, "")

    def is_coordination(self, channel: comms_pb2.Channel) -> bool:
        group = self.groups.get(channel.group_id)
        return group is not None and group.name == _COORDINATION_GROUP

    def agents(self) -> list[comms_pb2.Account]:
        agents = (each for each in self.accounts.values() if each.HasField("agent"))
        return sorted(agents, key=lambda agent: self.name(agent.id))

    def lineage(self, typed: str) -> Iterator[comms_pb2.Account]:
        """The agent of that name, then its ancestors from the nearest."""
        full_name = typed if "/" in typed else f"{self.name(self._my_owner)}/{typed}"
        agent = next((each for each in self.agents() if self._full_name(each) == full_name), None)
        if agent is None:
            raise NotFound(f"There is no agent {typed!r} that you see. See `compass agent list`.")
        while agent:
            yield agent
            agent = self.accounts.get(agent.agent.parent_agent_id)

    def _full_name(self, account: comms_pb2.Account) -> str:
        owner = self.accounts.get(account.agent.owner_user_id)
        return f"{owner.handle}/{account.handle}" if owner else account.handle


async def find_channel(client: Client, typed: str) -> comms_pb2.Channel:
    """Whatever the SDK takes. A miss suggests the closest name."""
    try:
        return await client.get_channel(typed)
    except NotFound:
        directory = await Directory.load(client)
    name = fold(typed)
    known = {fold(each.name): each for each in await client.list_channels()}
    cure = "See `compass channel list`."
    for close in get_close_matches(name.removeprefix("#").rpartition("/")[2], known, n=1):
        cure = f"Did you mean {directory.channel_name(known[close])!r}? {cure}"
    raise NotFound(f"There is no channel {typed!r} that you can see. {cure}")


def is_tree(channel: comms_pb2.Channel) -> bool:
    return channel.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE


def is_dm(channel: comms_pb2.Channel) -> bool:
    return channel.kind == comms_pb2.CHANNEL_KIND_DM


def is_reserved(group: comms_pb2.ChannelGroup) -> bool:
    return group.name in ("__dm__", _COORDINATION_GROUP)


def presence_name(presence: "comms_pb2.AgentPresence.ValueType") -> str:
    return comms_pb2.AgentPresence.Name(presence).removeprefix("AGENT_PRESENCE_").lower()
