"""Routes a channel's waiting posts and announces them. Workers and the sweeper both call it."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from compass_core import logs, routing_metrics
from compass_core.broker import Broker
from compass_core.database import OUTAGES, Database
from compass_core.mail.notices import Routed
from compass_core.mail.records import Audience
from compass_core.settings import KIB
from compass_core.store import routing as store

log = logging.getLogger(__name__)

_BATCH_MESSAGES = 500
# Redis cuts off a subscriber that falls a few megabytes behind.
_PUBLISH_LETTER_BYTES = 512 * KIB
_PUBLISH_AGENTS = 10_000


class Progress(NamedTuple):
    routed: int
    more_waiting: bool


@dataclass(frozen=True, slots=True)
class Router:
    database: Database
    broker: Broker
    hop_budget: int

    def route(self, workspace_id: str, channel_id: str, *, wait: bool) -> Progress:
        """Route one batch. Unless `wait`, give way to whoever is routing the channel now."""
        started_at = time.time()
        try:
            with self.database.transaction(workspace_id) as conn:
                head = store.lock_channel(conn, channel_id, wait=wait)
                if head is None:
                    return Progress(0, False)
                if wait:
                    # Only now, so that at most one more task queues up behind the lock.
                    self.broker.routing_started(workspace_id, channel_id)
                routed, more = store.route_batch(
                    conn, channel_id, head, _BATCH_MESSAGES, hop_budget=self.hop_budget
                )
        except OUTAGES:
            raise
        except Exception:
            return self._route_singly(workspace_id, channel_id)
        return Progress(self._announce(workspace_id, routed, started_at), more)

    def _route_singly(self, workspace_id: str, channel_id: str) -> Progress:
        """After a batch failed: find the message that fails alone, and set it aside."""
        count = 0
        for _ in range(_BATCH_MESSAGES):
            started_at = time.time()
            with self.database.transaction(workspace_id) as conn:
                head = store.lock_channel(conn, channel_id, wait=True)
                waiting = store.next_unrouted(conn, channel_id)
                if head is None or waiting is None:
                    return Progress(count, False)
                try:
                    with conn.begin_nested():
                        routed, _ = store.route_batch(
                            conn, channel_id, head, 1, waiting.seq, self.hop_budget
                        )
                except OUTAGES:
                    raise
                except Exception:
                    log.exception(
                        "set aside",
                        extra=logs.fields(
                            message_id=waiting.message_id,
                            workspace_id=workspace_id,
                            channel_id=channel_id,
                        ),
                    )
                    store.set_aside(conn, channel_id, waiting.seq)
                    routing_metrics.ROUTE_FAILURES.inc()
                    return Progress(count, True)
            count += self._announce(workspace_id, routed, started_at)
        return Progress(count, True)

    def _announce(self, workspace_id: str, routed: Routed | None, started_at: float) -> int:
        if routed is None:
            return 0
        now = time.time()
        routed = replace(routed, letters=[replace(each, routed_at=now) for each in routed.letters])
        for notice in _publishable(routed):
            self.broker.tell_workspace(workspace_id, notice)
        # Afterwards, so that no recipient waits for it.
        routing_metrics.count_batch(routed, started_at, now)
        if logs.is_tracing():
            message_ids = (letter.message_id for letter in routed.letters)
            logs.trace(
                "routed", message_ids, workspace_id=workspace_id, channel_id=routed.channel_id
            )
        return len(routed.letters)


def _publishable(routed: Routed) -> Iterator[Routed]:
    """One notice, unless the batch has too many recipients for one."""
    if sum(len(letter.wire) for letter in routed.letters) > _PUBLISH_LETTER_BYTES:
        routed = replace(routed, letters=[])
    audiences: list[Audience] = []
    size = 0
    for audience in routed.audiences:
        for start in range(0, len(audience.agent_ids), _PUBLISH_AGENTS):
            agent_ids = audience.agent_ids[start : start + _PUBLISH_AGENTS]
            audiences.append(replace(audience, agent_ids=agent_ids))
            size += len(agent_ids)
            if size >= _PUBLISH_AGENTS:
                yield replace(routed, audiences=audiences)
                routed, audiences, size = replace(routed, letters=[]), [], 0
    if audiences:
        yield replace(routed, audiences=audiences)
