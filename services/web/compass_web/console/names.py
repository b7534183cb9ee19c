"""What to call accounts and channels, for one viewer."""

import re
from collections.abc import Iterable

from compass.names import fold
from compass.v1 import comms_pb2 as pb
from compass_web.console.visit import Visit

_DM_PREFIX = "dm--"
_RETIRED_SUFFIX = re.compile(r"-retired-[0-9a-f]{8}$")


def is_dm(channel: pb.Channel) -> bool:
    # Retiring an agent leaves its DMs with only their names to tell them by.
    was_dm = channel.retired and channel.name.startswith(_DM_PREFIX)
    return was_dm or channel.kind != pb.CHANNEL_KIND_CHANNEL


def plain_name(channel: pb.Channel) -> str:
    """Without what retiring its agent has added."""
    return _RETIRED_SUFFIX.sub("", channel.name) if channel.retired else channel.name


def as_name(typed: str) -> str:
    """The same for each way to type one name."""
    return fold(typed).lstrip("@#")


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

    def find(self, typed: str) -> pb.Account | None:
        """The account that the viewer means by `name`, `@name` or `owner/name`."""
        name = fold(typed).removeprefix("@")
        viewer = self.accounts.get(self._viewer_id, pb.Account()).handle
        return next(
            (
                each
                for each in self.accounts.values()
                if name in (self.of(each), f"{viewer}/{self.of(each)}")
            ),
            None,
        )

    def members(self, channel: pb.Channel) -> list[pb.Account]:
        """People first."""
        known = filter(None, map(self.accounts.get, channel.member_account_ids))
        return sorted(known, key=lambda each: (each.HasField("agent"), each.handle))

    def of_channel(self, channel: pb.Channel) -> str:
        """The title of any channel: `#name`, or for a DM whom it is with."""
        return self.of_dm(channel) if is_dm(channel) else f"#{plain_name(channel)}"

    def of_dm(self, channel: pb.Channel) -> str:
        others = [each for each in self.members(channel) if each.id != self._viewer_id]
        # An agent brings its owner along, who is not one of the pair.
        owners = {each.agent.owner_user_id for each in others}
        listed = ", ".join(self.of(each) for each in others if each.id not in owners)
        return listed if listed and not channel.retired else self._pair_in_name(channel)

    def _pair_in_name(self, dm: pb.Channel) -> str:
        """No list holds `compass`, a retired agent or a person who has left."""
        viewer = self.accounts.get(self._viewer_id, pb.Account()).handle
        pair = plain_name(dm).removeprefix(_DM_PREFIX)
        other = pair.removeprefix(f"{viewer}--").removesuffix(f"--{viewer}")
        return pair.replace("--", ", ") if other == pair else other


async def read_names(visit: Visit) -> Names:
    """The parts of a page share one reading. An action may change them, so it reads anew."""
    state = visit.request.state
    if visit.request.method != "GET" or not hasattr(state, "names"):
        state.names = Names(visit.me.id, await visit.client.list_accounts())
    names: Names = state.names
    return names
