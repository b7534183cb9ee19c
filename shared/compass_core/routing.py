"""Routes a channel's waiting posts and announces them. Workers and the sweeper both call it."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from msgspec.structs import replace

from compass_core.broker.broker import Broker
from compass_core.db.database import Database
from compass_core.db.errors import Contention, Outage, TooHeavy
from compass_core.mail.announcements import JobsWaiting, Routed
from compass_core.mail.records import Audience
from compass_core.observe import logs, routing_metrics, spans
from compass_core.settings import KIB
from compass_core.store.routing import batches
from compass_core.store.routing import routing as store

log = logging.getLogger(__name__)

_BATCH_MESSAGES = 500
# More is parsed between transactions, since PostgreSQL ends one that idles.
_QUICKLY_PARSED_BYTES = 16 * KIB
# A process that was frozen meets the same timeouts as a message that is too heavy, but only once.
_HEAVY_FAILURES_ALONE = 3
# A channel that stays locked is then left to the sweeper, rather than keep a worker busy.
_MOST_LOCK_WAITS = 3
# Redis cuts off a subscriber that falls a few megabytes behind.
_PUBLISHED_MESSAGE_BYTES = 512 * KIB
# Agents, and ranges of positions.
_PUBLISH_ENTRIES = 10_000


class Progress(NamedTuple):
    routed: int
    more_waiting: bool


class _Caution(NamedTuple):
    """What failures have taught a router about one channel."""

    most_messages: int = _BATCH_MESSAGES
    failures_alone: int = 0
    lock_waits: int = 0


class Router:
    """Keep it between batches. Its database should be one that gives way."""

    def __init__(self, database: Database, broker: Broker, hop_budget: int) -> None:
        self._database = database
        self._broker = broker
        self._hop_budget = hop_budget
        self._cautions: dict[tuple[str, str], _Caution] = {}

    def route(self, workspace_id: str, channel_id: str, *, wait: bool) -> Progress:
        """Try one batch. Unless `wait`, leave the channel to whoever is routing it now.

        After a batch fails, the next is half its size, and a message that fails alone is set aside.
        """
        channel, started_at = (workspace_id, channel_id), time.time()
        caution = self._cautions.get(channel, _Caution())
        tried: list[batches.Waiting] = []
        try:
            routed, more = self._route_batch(*channel, caution, tried, wait)
        except Outage:
            raise
        except Exception as error:
            if wait:
                self._broker.routing_started(*channel)
            if not isinstance(error, Contention):
                self._failed(channel, caution, tried, error)
            elif caution.lock_waits < _MOST_LOCK_WAITS:
                self._cautions[channel] = caution._replace(lock_waits=caution.lock_waits + 1)
            else:
                raise
            return Progress(0, True)
        most = caution.most_messages + 1 + caution.most_messages // 8
        if more and most < _BATCH_MESSAGES:
            self._cautions[channel] = _Caution(most)
        else:
            self._cautions.pop(channel, None)
        return Progress(self._announce(workspace_id, routed, started_at), more)

    def _route_batch(
        self,
        workspace_id: str,
        channel_id: str,
        caution: _Caution,
        tried: list[batches.Waiting],
        wait: bool,
    ) -> tuple[Routed | None, bool]:
        with ExitStack() as transaction:
            conn = transaction.enter_context(self._database.transaction(workspace_id))
            tried += batches.next_waiting(conn, channel_id, caution.most_messages)
            if wait and not tried:  # The task may have come ahead of its post.
                batches.await_post(conn, channel_id)
                tried += batches.next_waiting(conn, channel_id, caution.most_messages)
            if is_slow := sum(len(each.body or b"") for each in tried) > _QUICKLY_PARSED_BYTES:
                transaction.close()
            batch = batches.read_mentions(tried)
            del tried[len(batch.mentions) :]
            if is_slow:
                conn = transaction.enter_context(self._database.transaction(workspace_id))
            head = store.lock_channel(conn, channel_id, wait=wait)
            if head is None:
                return None, False
            if wait:
                # Only now, so that at most one more task queues up behind the lock.
                last_id = tried[-1].message_id if tried else ""
                self._broker.routing_started(workspace_id, channel_id, last_id)
            return store.route_batch(
                conn, channel_id, head, batch, self._hop_budget, met_lock=caution.lock_waits > 0
            )

    def _failed(
        self,
        channel: tuple[str, str],
        caution: _Caution,
        tried: list[batches.Waiting],
        error: Exception,
    ) -> None:
        if (size := len(tried) or caution.most_messages) > 1:
            self._cautions[channel] = _Caution(size // 2)
            routing_metrics.BATCH_SPLITS.inc()
            return
        if isinstance(error, TooHeavy) and caution.failures_alone + 1 < _HEAVY_FAILURES_ALONE:
            self._cautions[channel] = _Caution(1, caution.failures_alone + 1)
            return
        self._cautions.pop(channel, None)
        workspace_id, channel_id = channel
        with self._database.transaction(workspace_id) as conn:
            culprit = tried[0] if tried else store.next_unrouted(conn, channel_id)
            if culprit is None or not store.set_aside(conn, channel_id, culprit.seq):
                return
        about = logs.fields(
            message_id=culprit.message_id, workspace_id=workspace_id, channel_id=channel_id
        )
        log.error("set aside", exc_info=error, extra=about)
        routing_metrics.ROUTE_FAILURES.inc()

    def _announce(self, workspace_id: str, routed: Routed | None, started_at: float) -> int:
        if routed is None:
            return 0
        now = time.time()
        routed = replace(
            routed, messages=[replace(each, routed_at=now) for each in routed.messages]
        )
        if routed.worker_ids:
            waiting = JobsWaiting(routed.channel_id, routed.worker_ids)
            self._broker.tell_workspace(workspace_id, waiting)
        for announcement in _publishable(replace(routed, worker_ids=[])):
            self._broker.tell_workspace(workspace_id, announcement)
        # Afterwards, so that no recipient waits for it.
        routing_metrics.count_batch(routed, started_at, now)
        spans.record("route", routed.messages, started_at)
        if logs.is_tracing():
            message_ids = (message.message_id for message in routed.messages)
            logs.trace(
                "routed", message_ids, workspace_id=workspace_id, channel_id=routed.channel_id
            )
        return len(routed.messages)


def _publishable(routed: Routed) -> Iterator[Routed]:
    """One announcement, unless the batch has too many recipients for one."""
    if sum(len(message.wire) for message in routed.messages) > _PUBLISHED_MESSAGE_BYTES:
        routed = replace(routed, messages=[])
    audiences: list[Audience] = []
    size = 0
    for audience in routed.audiences:
        for start in range(0, len(audience.agent_ids), _PUBLISH_ENTRIES):
            agent_ids = audience.agent_ids[start : start + _PUBLISH_ENTRIES]
            audiences.append(replace(audience, agent_ids=agent_ids))
            size += len(agent_ids) + len(audience.steers) + len(audience.delivers)
            if size >= _PUBLISH_ENTRIES:
                yield replace(routed, audiences=audiences)
                routed, audiences, size = replace(routed, messages=[]), [], 0
    if audiences:
        yield replace(routed, audiences=audiences)
