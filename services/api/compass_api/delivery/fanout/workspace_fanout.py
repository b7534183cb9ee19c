"""The agents of one workspace that are listening or polling on this node."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.fanout.access_lease import AccessLease
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Push, Reader
from compass_api.observe import metrics
from compass_api.posting.fanout_costs import FanoutCosts
from compass_core.caller import Caller
from compass_core.mail import announcements
from compass_core.store.delivery.readers import Report

DISPLACED = "This agent has attached somewhere else, and an agent has one stream at a time."

# Of a wide fan-out, so many go ahead, for their client to start on while the rest are made ready.
_FIRST_READERS = 250
_AGENTS_PER_REPLAY = 1_000


class WorkspaceFanout:
    def __init__(
        self,
        workspace_id: str,
        node_id: str,
        cache: MessageCache,
        costs: FanoutCosts,
        access: AccessLease,
        *,
        hint_age: float,
        report: Callable[[str, list[Report]], None],
        serve_replays: Callable[["WorkspaceFanout"], None],
    ) -> None:
        self.workspace_id = workspace_id
        self._node_id = node_id
        self._cache = cache
        self._the_rest: list[tuple[Push, list[Reader]]] = []
        self._costs = costs
        self._hint_age = hint_age
        self._report = report
        self._serve_replays = serve_replays
        self.access = access
        self.readers: dict[str, Reader] = {}
        # Subscribed to Redis. A replay asked for earlier could miss what follows it.
        self.live = False
        # Could not subscribe, and so learns of mail from PostgreSQL alone. A new fanout is neither.
        self.cut_off = False
        # In the order that they needed it, each with the most readers that may share its replay.
        self.to_replay: dict[Reader, int] = {}
        self.pollers: dict[str, set[asyncio.Event]] = defaultdict(set)
        # Those who wait for an agent's answer, and are woken by its replies and its turns.
        self.watchers: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._watches = 0
        # The access version through which those that wait have been told of revocations.
        self.polls_checked_at = 0

    def is_empty(self) -> bool:
        return not (self.readers or self.pollers or self._watches)

    def add(self, reader: Reader) -> None:
        other = self.readers.get(reader.caller.id)
        if other is not None:
            self.release(other, pb.DETACH_REASON_DISPLACED, DISPLACED)
            # Its marks may not reach the database before the replay reads them.
            reader.mailbox.steers.offered_through = other.mailbox.steers.offered_through
            reader.mailbox.delivers.offered_through = other.mailbox.delivers.offered_through
        self.readers[reader.caller.id] = reader
        self.access.admit(reader.caller.access_version)
        metrics.ATTACHED_AGENTS.inc()
        reader.need_replay()

    def release(self, reader: Reader, reason: pb.DetachReason.ValueType, detail: str) -> None:
        self.remove([reader])
        reader.writer.detached(reader.slot, reason, detail)

    def remove(self, readers: list[Reader]) -> None:
        for reader in readers:
            reader.attached = False
            del self.readers[reader.caller.id]
            reader.writer.forget(reader)
            self.to_replay.pop(reader, None)
        metrics.ATTACHED_AGENTS.dec(len(readers))
        self._report(self.workspace_id, [reader.report() for reader in readers])

    @contextmanager
    def polling(self, caller: Caller) -> Iterator[asyncio.Event]:
        """An event that is set whenever the agent may have something new."""
        woken, agent_id = asyncio.Event(), caller.id
        if not self.pollers:
            self.polls_checked_at = caller.access_version
        self.pollers[agent_id].add(woken)
        try:
            yield woken
        finally:
            self.pollers[agent_id].discard(woken)
            if not self.pollers[agent_id]:
                del self.pollers[agent_id]

    @contextmanager
    def watching(self, woken: asyncio.Event) -> Iterator[Callable[[set[str]], None]]:
        """Gives a function that adds agents, whose posts and turns then set the event."""
        watched: set[str] = set()

        def watch(agent_ids: set[str]) -> None:
            for agent_id in agent_ids - watched:
                self.watchers[agent_id].add(woken)
            watched.update(agent_ids)

        self._watches += 1
        try:
            yield watch
        finally:
            self._watches -= 1
            for agent_id in watched:
                self.watchers[agent_id].discard(woken)
                if not self.watchers[agent_id]:
                    del self.watchers[agent_id]

    def on_announcement(self, announcement: announcements.Announcement) -> None:
        self._push_the_rest()
        if isinstance(announcement, announcements.Routed):
            self._push(announcement)
        elif isinstance(announcement, announcements.JobsWaiting):
            self._jobs_are_waiting(announcement)
        elif isinstance(announcement, announcements.Changed) and announcement.is_hint:
            self._hinted(announcement.agent_ids)
        elif (
            isinstance(announcement, announcements.Changed) and announcement.origin != self._node_id
        ):
            self._cache.forget(announcement.rewritten)
            self.changed(announcement.agent_ids)

    def on_live(self, live: bool) -> None:
        self.live, self.cut_off = live, not live
        if live:
            self.changed([*self.readers, *self.pollers, *self.watchers])
        self._serve_replays(self)

    def changed(self, agent_ids: list[str]) -> None:
        for agent_id in agent_ids:
            if reader := self.readers.get(agent_id):
                reader.need_replay()
        self.wake_pollers(agent_ids)

    def may_have_missed_mail(self, agent_ids: list[str]) -> None:
        for agent_id in agent_ids:
            if reader := self.readers.get(agent_id):
                reader.may_have_missed_mail()
        self.wake_pollers(agent_ids)

    def _hinted(self, agent_ids: list[str]) -> None:
        """A hint is of mail so old that a recent replay has found it."""
        recently = time.monotonic() - self._hint_age
        for reader in map(self.readers.get, agent_ids):
            if reader is not None and reader.replayed_at < recently:
                reader.may_have_missed_mail()
        self.wake_pollers(agent_ids)

    def _jobs_are_waiting(self, waiting: announcements.JobsWaiting) -> None:
        for reader in filter(None, map(self.readers.get, waiting.worker_ids)):
            if waiting.channel_id not in reader.mailbox.queue_ids:  # It has subscribed since.
                reader.mailbox.queue_ids += (waiting.channel_id,)
            reader.seek_job()
        self.wake_pollers(waiting.worker_ids)

    def displaced(self, agent_id: str, through_epoch: int) -> None:
        if (reader := self.readers.get(agent_id)) and reader.epoch <= through_epoch:
            self.release(reader, pb.DETACH_REASON_DISPLACED, DISPLACED)

    def wake_pollers(self, agent_ids: Collection[str]) -> None:
        _wake(self.pollers, agent_ids)
        _wake(self.watchers, agent_ids)

    def _push(self, routed: announcements.Routed) -> None:
        self.access.saw(routed.access_version)
        reached: list[Reader] = []
        for audience in routed.audiences:
            push = Push(
                routed.channel_id, routed.first, routed.last, routed.access_version, audience
            )
            readers = list(filter(None, map(self.readers.get, audience.agent_ids)))
            reached += readers
            if len(readers) > 2 * _FIRST_READERS:
                self._the_rest.append((push, readers[_FIRST_READERS:]))
                del readers[_FIRST_READERS:]
            for reader in readers:
                reader.receive(push)
            _wake(self.pollers, audience.agent_ids)
            if routed.may_answer:
                _wake(self.watchers, audience.agent_ids)
        if reached:
            self._cache.keep(routed.messages)
            streams = len({reader.writer for reader in reached})
            self._costs.fanned_out((self.workspace_id, routed.channel_id), len(reached), streams)
        if self._the_rest:  # After the writers that have just been woken.
            asyncio.get_running_loop().call_soon(self._push_the_rest)

    def _push_the_rest(self) -> None:
        while self._the_rest:
            push, readers = self._the_rest.pop()
            for reader in readers:
                reader.receive(push)

    def queue_replay(self, reader: Reader, company: int = _AGENTS_PER_REPLAY) -> None:
        if reader.attached:
            self.to_replay[reader] = company
            self._serve_replays(self)

    def replayed(self, readers: dict[str, Reader], answer: announcements.Replayed) -> None:
        self.access.saw(answer.access_version)
        for inbox in answer.inboxes:
            reader = readers.pop(inbox.agent_id)
            self.displaced(inbox.agent_id, inbox.reader_epoch - 1)
            if reader.attached:
                reader.replay_arrived(inbox, answer.access_version)
        for left_out in readers.values():
            left_out.replay_failed()
            self.queue_replay(left_out, len(answer.inboxes))


def _wake(waiting: dict[str, set[asyncio.Event]], agent_ids: Collection[str]) -> None:
    if waiting:
        for agent_id in waiting.keys() & agent_ids:
            for woken in waiting[agent_id]:
                woken.set()
