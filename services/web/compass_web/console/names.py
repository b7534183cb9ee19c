"""What to call accounts and channels, for one viewer."""

from collections.abc import Iterable

from compass.v1 import comms_pb2 as pb
from compass_web.console.visit import Visit


def presence_name(presence: pb.AgentPresence.ValueType) -> str:
    name = pb.AgentPresence.Name(presence or pb.AGENT_PRESENCE_OFFLINE)
    return name.removeprefix("AGENT_PRESENCE_").lower()


def kind_of(account: pb.Account) -> str:
    if account.HasField("user"):
        return "service" if account.user.service else "person"
    return "agent" if account.HasField("agent") else "system"


class Names:
    def __init__(self, viewer_id: str, accounts: Iterable[pb.Account]) -> None:
        self._viewer_id = viewer_id
        self.accounts = {account.id: account for account in accounts}
        self._people = {each.handle for each in self.accounts.values() if each.HasField("user")}

    def of(self, account: pb.Account) -> str:
        """As the viewer would type it: `owner/name` for somebody else's agent, or a namesake."""
        owner = self.accounts.get(account.agent.owner_user_id)
        if owner is None or (owner.id == self._viewer_id and account.handle not in self._people):
            return account.handle
        return f"{owner.handle}/{account.handle}"

    def members(self, channel: pb.Channel) -> list[pb.Account]:
        """People first."""
        known = filter(None, map(self.accounts.get, channel.member_account_ids))
        return sorted(known, key=lambda each: (each.HasField("agent"), each.handle))

    def of_dm(self, channel: pb.Channel) -> str:
        others = [each for each in self.members(channel) if each.id != self._viewer_id]
        # An agent brings its owner along, who is not one of the pair.
        owners = {each.agent.owner_user_id for each in others}
        return ", ".join(self.of(each) for each in others if each.id not in owners) or channel.name


async def read_names(visit: Visit) -> Names:
    return Names(visit.me.id, await visit.client.list_accounts())
