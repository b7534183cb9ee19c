"""The sweeper's duties. Each does a bounded amount, is safe to run twice, and returns a count."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cache, partial

from sqlalchemy import Connection

from compass_core.broker.broker import NOTIFY_TASK, REPLAY_MISSED_TASK, RESTORE_CURSORS_TASK, Broker
from compass_core.db.database import Database
from compass_core.mail.announcements import Changed
from compass_core.routing import Router
from compass_core.settings import Settings
from compass_core.store.base import activity, events, presence, spending, sweep_set
from compass_core.store.budgets import usage
from compass_core.store.delivery import readers, sweeps
from compass_core.store.messages import streaming
from compass_core.store.oversight import notices, parking, pauses, reindexing
from compass_core.store.turns import turns
from compass_core.store.webhooks import notifications, wake_ups
from compass_sweeper.parts import Part, PartResult, Parts, around_locks

# A subscriber that is no further behind gets every change of presence.
_PRESENCE_HISTORY = timedelta(minutes=5)
_MOST_CHANNELS = 1_000
_MOST_TURNS = 5_000
_MOST_AUTHORS = 5_000
_MOST_PARKED = 10_000
_MOST_PRESENCES = 20_000
_MOST_EVENTS = 50_000
_D1_AGENTS = 1_000
_D2_AGENTS = 10_000
_MOST_WEBHOOKS = 2_000
# Of each sweep, so that a long history does not keep PostgreSQL busy.
_REINDEX_SECONDS = 0.5


class Duties:
    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._router = Router(database, broker, settings.hop_budget)
        self._parts_of = cache(Parts)
        self._agents_enabled = settings.agents_enabled
        self._overdue = timedelta(seconds=settings.timings.overdue)
        self._unoffered = timedelta(seconds=settings.timings.unoffered)
        self._without_workers = timedelta(seconds=settings.timings.without_workers)
        self._activity_retention = timedelta(seconds=settings.activity_retention_seconds)
        self._usage_retention = timedelta(seconds=settings.usage_retention_seconds)
        self._event_retention = timedelta(seconds=settings.event_retention_seconds)
        self._streaming_idle = timedelta(seconds=settings.streaming_idle_seconds)
        self._d1_after = self._d2_after = self._webhooks_after = sweeps.FIRST_PAGE

    def route_overdue(self) -> int:
        """Route here rather than through a queue, so that it needs neither Redis nor a worker."""
        with self._database.transaction(None) as conn:
            channels = sweeps.overdue_channels(conn, self._overdue, _MOST_CHANNELS)

        def route(channel: Part) -> PartResult:
            routed, more_waiting = self._router.route(*channel, wait=False)
            if more_waiting:
                self._broker.request_routing([channel])
            return PartResult(routed, more_waiting)

        return self._parts_of("route_overdue").run(map(Part._make, channels), route)

    def lapse_turns(self) -> int:
        with self._database.transaction(None) as conn:
            expired = sweeps.lapsed_turns(conn, _MOST_TURNS)

        def lapse(workspace_id: str, agent_ids: Sequence[str]) -> int:
            turn_ids = {each: expired[workspace_id][each] for each in agent_ids}
            with self._database.transaction(workspace_id) as conn:
                lapsed = turns.end_turns(conn, turn_ids, turns.TurnOutcome.LAPSED)
                notices.note_lapses(conn, lapsed)
            self._broker.tell_workspace(workspace_id, Changed(list(lapsed)))
            return len(lapsed)

        return self._for_agents("lapse_turns", expired, lapse)

    def release_idle_posts(self) -> int:
        """Mark for routing the streaming posts that their authors have stopped updating."""
        with self._database.transaction(None) as conn:
            authors = streaming.authors_of_idle_posts(conn, self._streaming_idle, _MOST_AUTHORS)

        def release(workspace_id: str, author_ids: Sequence[str]) -> int:
            with self._database.transaction(workspace_id) as conn:
                return streaming.release_posts_of(conn, author_ids, self._streaming_idle)

        return self._for_agents("release_idle_posts", authors, release)

    def restore_cursors(self) -> int:
        """D1, for the next page of agents: find sweep-set members that have no cursor."""
        with self._database.transaction(None) as conn:
            page, self._d1_after = sweeps.agent_page(
                conn, self._d1_after, _D1_AGENTS, listening=False
            )

        def find(workspace_id: str) -> int:
            with self._database.transaction(workspace_id) as conn:
                short = sweeps.agents_short_of_cursors(conn, page[workspace_id])
            if short:
                self._broker.request_replay(RESTORE_CURSORS_TASK, workspace_id, short)
            return len(short)

        return self._for_each("restore_cursors", page, find)

    def replay_missed(self) -> int:
        """D2, for the next page of listening agents: find mail that they were never offered."""
        with self._database.transaction(None) as conn:
            page, self._d2_after = sweeps.agent_page(
                conn, self._d2_after, _D2_AGENTS, listening=True
            )
        return self._for_each(
            "replay_missed", page, lambda each: self._replay_missed(each, page[each])
        )

    def _replay_missed(self, workspace_id: str, agent_ids: list[str]) -> int:
        fresh, old = [], {}
        with self._database.transaction(workspace_id) as conn:
            for row in sweeps.unoffered_mail(conn, agent_ids, self._unoffered):
                lane = row.agent_id, row.channel_id, row.is_deliver
                if row.waited < self._unoffered + self._without_workers:
                    fresh.append(lane)
                else:
                    old[lane] = row
            owed = [old[lane] for lane in sweep_set.still_owed(conn, list(old))] if old else []
            # Each agent's longest wait comes last, and so stays.
            owed.sort(key=lambda row: row.waited)
            stalls = {row.agent_id: f"{row.channel_id}/{row.position}" for row in owed}
            readers.record_stalls(conn, agent_ids, stalls)
        if fresh:
            self._broker.request_replay(REPLAY_MISSED_TASK, workspace_id, fresh)
        if stalls:
            self._broker.tell_workspace(workspace_id, Changed(list(stalls), is_hint=True))
        return len(fresh) + len(owed)

    def settle_parked(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = sweeps.workspaces_with_new_parked(conn)
        return self._in_each(
            "settle_parked",
            workspace_ids,
            lambda conn: parking.settle_parked(conn, _MOST_PARKED),
        )

    def send_notices(self) -> int:
        """Tell owners and managers of what went wrong, in one notice for many."""
        with self._database.transaction(None) as conn:
            workspace_ids = notices.workspaces_to_notify(conn)

        def send(conn: Connection) -> int:
            pauses.release_stragglers(conn)
            return (
                notices.tell_of_loops(conn)
                + notices.tell_of_lapses(conn)
                + notices.tell_of_agents(conn)
            )

        return self._in_each("send_notices", workspace_ids, send)

    def visit_limits(self) -> int:
        """Let agents go on whose limit's period has ended, and tell owners of those used up."""
        with self._database.transaction(None) as conn:
            workspace_ids = spending.workspaces_to_visit(conn)

        def visit(workspace_id: str) -> int:
            with self._database.transaction(workspace_id) as conn:
                to_tell, freed = spending.visit(conn)
                notices.tell_of_limits(conn, to_tell)
            if freed:
                self._broker.tell_workspace(workspace_id, Changed(freed))
            return len(to_tell) + len(freed)

        return self._for_each("visit_limits", workspace_ids, visit)

    def update_presence(self) -> int:
        """For agents whose turn or rest has lasted, or whose API node or polling came or went."""
        with self._database.transaction(None) as conn:
            outdated = sweeps.outdated_presences(conn, _MOST_PRESENCES)

        def update(workspace_id: str, agent_ids: Sequence[str]) -> int:
            with self._database.transaction(workspace_id) as conn:
                return presence.refresh(conn, agent_ids)

        return self._for_agents("update_presence", outdated, update)

    def request_wake_ups(self) -> int:
        """For the next page of webhooks: queue a call of those that are due."""
        # Taken first, since these may queue their tasks after the look at the queue.
        unfinished = self._parts_of("request_wake_ups").unfinished()
        # Waiting for the wakers keeps the queue to one page, however slow or absent they are.
        if not (self._agents_enabled and self._broker.wake_queue_is_empty()):
            return 0
        with self._database.transaction(None) as conn:
            page, self._webhooks_after = wake_ups.webhook_page(
                conn, self._webhooks_after, _MOST_WEBHOOKS
            )

        def request(workspace_id: str) -> int:
            if Part(workspace_id) in unfinished:
                return 0
            with self._database.transaction(workspace_id) as conn:
                wake_ups.drop_retired(conn, page[workspace_id])
                due = [each.agent_id for each in wake_ups.find_due(conn, page[workspace_id])]
            if due:
                self._broker.request_wake_ups(workspace_id, due)
            return len(due)

        return self._for_each("request_wake_ups", page, request)

    def request_notifications(self) -> int:
        """Queue a call of the notifiers that have news. As above, it waits for the wakers."""
        with self._database.transaction(None) as conn:
            due = notifications.find_due(conn, _MOST_WEBHOOKS)
        if not (due and self._broker.wake_queue_is_empty()):
            return 0
        for workspace_id, notifier_ids in due.items():
            self._broker.request_wake_ups(workspace_id, notifier_ids, NOTIFY_TASK)
        return sum(map(len, due.values()))

    def number_events(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = sweeps.workspaces_with_pending_events(conn)
        return self._in_each(
            "number_events", workspace_ids, lambda conn: events.number_events(conn, _MOST_EVENTS)
        )

    def drop_overtaken_presence(self, age: timedelta = _PRESENCE_HISTORY) -> int:
        """Or each turn would keep two events for as long as the log is kept."""
        with self._database.transaction(None) as conn:
            # A little late, so that a busy log is done in batches and not at every sweep.
            workspace_ids = sweeps.workspaces_with_aged_events(conn, age * 1.1)
        return self._in_each(
            "drop_overtaken_presence",
            workspace_ids,
            lambda conn: events.drop_overtaken_presence(conn, age, _MOST_EVENTS),
        )

    def prune(self) -> int:
        with self._database.transaction(None) as conn:
            nodes = sweeps.prune_nodes(conn)
            workspace_ids = sweeps.workspaces_with_old_events(conn, self._event_retention)
        return nodes + self._in_each(
            "prune",
            workspace_ids,
            lambda conn: events.prune_events(conn, self._event_retention, _MOST_EVENTS),
        )

    def prune_activity(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = sweeps.workspaces_with_old_activity(conn, self._activity_retention)
        return self._in_each(
            "prune_activity",
            workspace_ids,
            lambda conn: activity.prune(conn, self._activity_retention, _MOST_EVENTS),
        )

    def prune_usage(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = usage.workspaces_to_prune(conn, self._usage_retention)
        return self._in_each(
            "prune_usage",
            workspace_ids,
            lambda conn: usage.prune(conn, self._usage_retention, _MOST_EVENTS),
        )

    def reindex(self) -> int:
        """After an upgrade: make stored names and texts findable in today's ways."""
        handled, deadline = 0, time.monotonic() + _REINDEX_SECONDS
        while time.monotonic() < deadline:
            with self._database.transaction(None) as conn:
                batch = reindexing.next_batch(conn)
            if batch is None:
                break
            for workspace_id, ids in batch.ids_by_workspace.items():
                with self._database.transaction(workspace_id) as conn:
                    reindexing.reindex(conn, batch, workspace_id)
                handled += len(ids)
            with self._database.transaction(None) as conn:
                reindexing.finish(conn, batch)
        return handled

    def _for_each(self, duty: str, workspace_ids: Iterable[str], work: Callable[[str], int]) -> int:
        return self._parts_of(duty).run(
            map(Part, workspace_ids), lambda part: PartResult(work(part.workspace_id))
        )

    def _for_agents(
        self,
        duty: str,
        agent_ids: Mapping[str, Iterable[str]],
        work: Callable[[str, Sequence[str]], int],
    ) -> int:
        return self._for_each(
            duty, agent_ids, lambda each: around_locks(list(agent_ids[each]), partial(work, each))
        )

    def _in_each(
        self, duty: str, workspace_ids: Iterable[str], work: Callable[[Connection], int]
    ) -> int:
        def transact(workspace_id: str) -> int:
            with self._database.transaction(workspace_id) as conn:
                return work(conn)

        return self._for_each(duty, workspace_ids, transact)
