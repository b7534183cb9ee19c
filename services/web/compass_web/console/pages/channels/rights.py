"""Which of a channel's controls a participant is shown. The API has the last word."""

from dataclasses import dataclass

from compass.v1 import comms_pb2 as pb
from compass.v1.channel_access_pb2 import ChannelAccess
from compass_web.console.names import Names, is_dm
from compass_web.console.visit import Visit


@dataclass(frozen=True)
class Rights:
    visit: Visit
    names: Names
    channel: pb.Channel
    access: ChannelAccess

    @property
    def set_access(self) -> bool:
        return self.access.ordinary and self.access.kept_by_caller

    @property
    def rename(self) -> bool:
        """And archive."""
        return self.set_access or (self._reshape and self._moderate)

    @property
    def move(self) -> bool:
        return self._reshape and not self.channel.group_id

    @property
    def convert(self) -> bool:
        return self._reshape and bool(self.channel.membership_mode)

    @property
    def set_policy(self) -> bool:
        owner = self.names.accounts.get(self.channel.owner_account_id, self.visit.me)
        return self._reshape and not self.channel.membership_mode and self._is_mine(owner)

    @property
    def add(self) -> bool:
        return self._pass_the_list and self._lists_members

    @property
    def leave(self) -> bool:
        return self._may_go(self.visit.me)

    def remove(self, member: pb.Account) -> bool:
        is_up_to_me = self._is_mine(member) or (self._pass_the_list and self._moderate)
        return is_up_to_me and member.id != self.visit.me.id and self._may_go(member)

    def toggle_subscription(self, member: pb.Account) -> bool:
        if self.is_always_subscribed(member):
            return False
        cuts_off = member.id in self.channel.subscriber_account_ids
        return self._is_mine(member) or (self._pass_the_list and (self._moderate or not cuts_off))

    def set_attention(self, member: pb.Account) -> bool:
        return member.HasField("agent") and (self.visit.is_admin or self._is_mine(member))

    def is_always_subscribed(self, member: pb.Account) -> bool:
        is_at_home = member.agent.home_channel_id == self.channel.id
        return is_at_home or self.channel.mandatory_subscription

    @property
    def _pass_the_list(self) -> bool:
        return self.access.kept_by_caller or not (self.access.private or self.access.rules)

    @property
    def _reshape(self) -> bool:
        return self.access.ordinary and self._pass_the_list

    @property
    def _moderate(self) -> bool:
        return self.visit.is_admin or self.channel.owner_account_id in ("", self.visit.me.id)

    @property
    def _lists_members(self) -> bool:
        """Of the channels that Compass makes, only a home takes guests."""
        if self.access.ordinary:
            return not self.channel.membership_mode
        channel = self.channel
        return not (is_dm(channel) or channel.retired or channel.mandatory_subscription)

    def _is_mine(self, account: pb.Account) -> bool:
        return self.visit.me.id in (account.id, account.agent.owner_user_id)

    def _may_go(self, member: pb.Account) -> bool:
        return self._lists_members and not any(
            each.id == self.channel.owner_account_id
            or each.agent.home_channel_id == self.channel.id
            for each in with_their_agents(self.names, self.channel, member.id)
        )


def with_their_agents(names: Names, channel: pb.Channel, member_id: str) -> list[pb.Account]:
    """Those who go when a member does, since no agent stays without its owner."""
    members = filter(None, map(names.accounts.get, channel.member_account_ids))
    return [each for each in members if member_id in (each.id, each.agent.owner_user_id)]


async def read_rights(visit: Visit, names: Names, channel: pb.Channel) -> Rights:
    return Rights(visit, names, channel, await visit.client.get_channel_access(channel))
