"""What a person has now, of all that a team describes."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection

from compass.names import fold
from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.ids import parse_id
from compass_core.rules.paging import Paging
from compass_core.store.base import accounts
from compass_core.store.channels import channel_reads

_SQL = load_queries(__file__)

_EVERYTHING = Paging("", 0, "")


class Schedule(NamedTuple):
    channel_id: str
    cron: str
    time_zone: str
    text: str
    topic: str


class Standing:
    def __init__(self, conn: Connection, caller: Caller) -> None:
        self.accounts = {
            each.id: each for each in accounts.list_accounts(conn, caller, _EVERYTHING).items
        }
        self._person_id = caller.id
        self._people = {each.handle for each in self.accounts.values() if each.HasField("user")}
        self.agents = {
            each.handle: each
            for each in self.accounts.values()
            if each.agent.owner_user_id == caller.id
        }
        # By agent and kind: the amount, and the seconds of its period.
        self.limits: dict[str, dict[str, tuple[float, int]]] = defaultdict(dict)
        ids = id_array(each.id for each in self.agents.values())
        for agent_id, kind, amount, seconds in _SQL["OwnLimits"].rows(conn, ids=ids):
            self.limits[agent_id][kind] = amount, seconds
        seen = channel_reads.list_channels(conn, caller, _EVERYTHING, include_archived=True)
        self.channels = {each.id: each for each in seen.items}
        # Those that a team may have, by their anchor and their folded name.
        self.own_channels: dict[tuple[str, str], list[str]] = defaultdict(list)
        for id in sorted(
            _SQL["OwnChannels"].column(conn, ids=id_array(self.channels), caller_id=caller.id)
        ):
            if (
                caller.id in (channel := self.channels[id]).member_account_ids
                or channel.parent_agent_id
            ):
                self.own_channels[channel.parent_agent_id, fold(channel.name)].append(id)
        self.team_records = [row.record for row in _SQL["OwnTeams"].rows(conn, caller_id=caller.id)]
        # None for one that holds more than a team can say.
        self.schedules: dict[str, Schedule | None] = {}
        for row in _SQL["OwnSchedules"].rows(conn, caller_id=caller.id):
            post = comms_pb2.PostMessageRequest.FromString(row.request)
            text = post.blocks[0].text if len(post.blocks) == 1 else ""
            is_plain = text and not (post.topic_id or post.expires_in_ms)
            about = parse_id(post.channel_id), row.cron, row.time_zone, text, post.topic_name
            self.schedules[row.id] = Schedule(*about) if is_plain else None

    def full_name(self, account_id: str) -> str:
        if (account := self.accounts.get(account_id)) is None:
            return account_id
        owner = self.accounts.get(account.agent.owner_user_id)
        return f"{owner.handle}/{account.handle}" if owner else account.handle

    def name(self, account_id: str) -> str:
        """The shortest that is clear."""
        account = self.accounts.get(account_id)
        is_own = account is not None and account.agent.owner_user_id == self._person_id
        if account is not None and is_own and account.handle not in self._people:
            return account.handle
        return self.full_name(account_id)
