"""One tab's sidebar: the lists behind it, kept current by events, and what the tab must be told."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from compass.v1 import comms_pb2 as pb
from compass_client import Client, Event
from compass_web.console.bands import AgentNode, Bands, derive_bands, membership
from compass_web.console.names import Names, presence_name
from compass_web.console.statuses import read_hindered

Row = dict[str, Any]

_RESHAPING = {"account_changed", "channel_changed", "channel_group_changed"}
# No event tells of a limit or a loop. A burst of changed accounts must not mean a burst of reads.
_STATUS_SECONDS = 5
_STATUS_SECONDS_AFTER_CHANGE = 0.5


class Sidebar:
    def __init__(self, client: Client, viewer_id: str) -> None:
        self._client = client
        self._viewer_id = viewer_id
        self._accounts: dict[str, pb.Account] = {}
        self._channels: dict[str, pb.Channel] = {}
        self._groups: dict[str, pb.ChannelGroup] = {}
        self._sent: dict[str, Row] = {}
        self._hindered: dict[str, tuple[str, str]] = {}
        self._statuses_read_at = time.monotonic()
        self._statuses_last = float(_STATUS_SECONDS)

    @property
    def seconds_until_due(self) -> float:
        """Until it needs an update even without an event."""
        return self._statuses_read_at + self._statuses_last - time.monotonic()

    async def update(self, events: Sequence[Event]) -> dict[str, Any]:
        """Changed `rows`, `presence` and `hindered` by id, and all rows' `order` if it changed."""
        for event in events:
            self._apply(event.kind, event.frame)
        kinds = {event.kind for event in events}
        presence = {
            change.agent_account_id: (presence_name(change.presence), change.activity)
            for event in events
            if (change := event.frame.agent_presence_changed).agent_account_id
        }
        if anew := bool(kinds & {"ready", "resync_required"}):
            channels, groups = await asyncio.gather(
                self._client.list_channels(), self._client.list_groups()
            )
            self._channels = {each.id: each for each in channels}
            self._groups = {each.id: each for each in groups}
        if anew or any(self._changes_who_is_seen(event) for event in events):
            self._accounts = {each.id: each for each in await self._client.list_accounts()}
            presence |= await self._read_presence()
        if "account_changed" in kinds:
            self._statuses_last = _STATUS_SECONDS_AFTER_CHANGE
        is_due = anew or self.seconds_until_due <= 0
        # Presence changes far more often than the shape, and needs no derivation.
        return {
            "presence": presence,
            "hindered": await self._changed_hindrances() if is_due else {},
            **(self._changed_rows() if anew or kinds & _RESHAPING else {}),
        }

    def _apply(self, kind: str, frame: pb.SubscribeCommsResponse) -> None:
        if kind == "account_changed":
            account = self._accounts[frame.account_changed.account.id] = (
                frame.account_changed.account
            )
            if account.agent.retired or account.user.removed:
                del self._accounts[account.id]
        elif kind == "channel_changed":
            channel = frame.channel_changed.channel
            self._channels[channel.id] = channel
            # One that has gone out of sight comes with its id alone.
            if channel.retired or channel.archived or not channel.name:
                del self._channels[channel.id]
        elif kind == "channel_group_changed":
            group = frame.channel_group_changed.group
            self._groups[group.id] = group

    def _changes_who_is_seen(self, event: Event) -> bool:
        """Sharing a channel shows other people's agents, and no event says so."""
        change = event.frame.channel_changed
        if event.kind != "channel_changed" or change.channel.membership_mode:
            return False
        members = set(change.channel.member_account_ids)
        has_strangers = self._viewer_id in members and not members <= self._accounts.keys()
        return (
            has_strangers
            or not change.channel.name
            or any(
                each in self._accounts
                and self._accounts[each].agent.owner_user_id != self._viewer_id
                for each in change.removed_account_ids
            )
        )

    async def _read_presence(self) -> dict[str, tuple[str, str]]:
        names = Names(self._viewer_id, self._accounts.values())
        vantages = {
            each.agent.owner_user_id: names.of(each)
            for each in self._accounts.values()
            if each.HasField("agent")
        }
        rosters = await asyncio.gather(
            *(self._client.get_roster("owner", vantage=each) for each in vantages.values())
        )
        return {
            entry.agent_account_id: (presence_name(entry.presence), entry.activity)
            for roster in rosters
            for entry in roster
        }

    async def _changed_hindrances(self) -> dict[str, tuple[str, str] | None]:
        """The label and tone of each status that has changed. None: it is the presence again."""
        before, found = self._hindered, await read_hindered(self._client)
        self._hindered = now = {id_: (each.label, each.tone) for id_, each in found.items()}
        self._statuses_read_at, self._statuses_last = time.monotonic(), _STATUS_SECONDS
        return {id_: now.get(id_) for id_ in before | now if before.get(id_) != now.get(id_)}

    def _changed_rows(self) -> dict[str, Any]:
        accounts = self._accounts.values()
        bands = derive_bands(
            self._viewer_id, accounts, self._channels.values(), self._groups.values()
        )
        names = Names(self._viewer_id, accounts)
        before, self._sent = self._sent, dict(_rows(bands, names, self._viewer_id))
        changes: dict[str, Any] = {
            "rows": {id_: row for id_, row in self._sent.items() if before.get(id_) != row}
        }
        if list(before) != list(self._sent):
            changes["order"] = list(self._sent)
        return changes


def _rows(bands: Bands, names: Names, viewer_id: str) -> Iterator[tuple[str, Row]]:
    """Each row after its parent, and siblings in order."""

    def channels(
        parent: str, listed: Iterable[pb.Channel], home_id: str = ""
    ) -> Iterator[tuple[str, Row]]:
        for each in listed:
            kind, label = "tree" if each.membership_mode else "channel", each.name
            if each.id == home_id:
                kind = "home"
            elif each.kind != pb.CHANNEL_KIND_CHANNEL:
                kind, label = "dm", names.of_dm(each)
            state = membership(each, viewer_id)
            yield each.id, {"parent": parent, "kind": kind, "label": label, "membership": state}

    def band(id_: str, label: str) -> tuple[str, Row]:
        return id_, {"parent": "", "kind": "band", "label": label}

    yield band("agents", "Agents")
    # A queue and no recursion, because a tree may be very deep.
    queue: list[tuple[str, AgentNode]] = [("agents", node) for node in bands.agents]
    for parent, node in queue:
        account = node.account
        yield account.id, {"parent": parent, "kind": "agent", "label": names.of(account)}
        yield from channels(account.id, node.channels, account.agent.home_channel_id)
        queue += [(account.id, child) for child in node.children]
    yield band("spaces", "Shared spaces")
    for space in bands.spaces:
        yield space.group.id, {"parent": "spaces", "kind": "space", "label": space.path}
        yield from channels(space.group.id, space.channels)
    for id_, label, listed in (
        ("root", "Channels", bands.root),
        ("direct", "Direct messages", bands.direct),
        ("browse", "Browse", bands.browse),
    ):
        yield band(id_, label)
        yield from channels(id_, listed)
