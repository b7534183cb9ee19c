"""Gets jobs for the free workers on this node's streams, many at a time for each workspace."""

import logging
import time

from compass_api.batching.batcher import Batcher
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Push, Reader
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.mail.pending_mail import by_channel
from compass_core.mail.records import Audience, LogPosition
from compass_core.observe.logs import RepeatedWarnings
from compass_core.store.work import dealing

_warnings = RepeatedWarnings(logging.getLogger(__name__))

_MOST_JOBS = 2_000
# A job is dealt long after it was routed, so no replay's head may stand for it.
_PAST_EVERY_HEAD = 2**62


class Dealer:
    def __init__(self, database: AsyncDatabase, cache: MessageCache) -> None:
        self._database = database.at(Priority.DELIVERY, gives_way=True)
        self._cache = cache
        self._batches = Batcher(self._deal, most=_MOST_JOBS)
        self._queued: set[Reader] = set()

    def seek_job(self, reader: Reader) -> None:
        if reader not in self._queued:
            self._queued.add(reader)
            self._batches.submit(reader.workspace_id, reader, weight=reader.mailbox.most_jobs)

    async def finish(self) -> None:
        await self._batches.finish()

    async def _deal(self, workspace_id: str, seeking: list[Reader]) -> list[None]:
        self._queued.difference_update(seeking)
        free = sorted((each for each in seeking if each.is_free()), key=lambda each: each.dealt_at)
        if takers := [each.mailbox.as_taker(each.caller.id) for each in free]:
            asked_at = time.monotonic()
            try:
                deal, messages = await self._database.run(
                    workspace_id, dealing.deal_to_streams, takers
                )
            except Exception as error:  # The sweeper tells of the jobs again.
                _warnings.warn("could not deal jobs", error)
            else:
                self._cache.keep(messages)
                for reader in free:
                    if reader.caller.id in deal.jobs:
                        _hand_to(reader, deal, asked_at)
        return [None] * len(seeking)


def _hand_to(reader: Reader, deal: dealing.Deal, asked_at: float) -> None:
    reader.dealt_at = time.monotonic()
    jobs = deal.jobs[reader.caller.id]
    # A replay that overlapped the deal may or may not have seen it.
    if reader.stale or reader.replayed_at >= asked_at or any(job.is_repeat for job in jobs):
        reader.need_replay()
        return
    reader.access.saw(deal.access_version)
    for channel_id, some in by_channel(LogPosition(j.channel_id, j.position) for j in jobs).items():
        audience = Audience([], in_sweep_set=False, steers=(), delivers=some)
        reader.receive(Push(channel_id, 0, _PAST_EVERY_HEAD, deal.access_version, audience))
