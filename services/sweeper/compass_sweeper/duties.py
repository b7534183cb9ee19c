"""The sweeper's duties. Each does a bounded amount, is safe to run twice, and returns a count."""

import time
from datetime import timedelta

from compass_core.broker import REPLAY_MISSED_TASK, RESTORE_CURSORS_TASK, Broker
from compass_core.database import Database
from compass_core.mail.notices import Changed
from compass_core.routing import Router
from compass_core.settings import Settings
from compass_core.store import (
    activity,
    events,
    news,
    pauses,
    presence,
    streaming,
    sweeps,
    turns,
    wake_ups,
)

_OVERDUE = timedelta(seconds=2)
# Longer than an API node takes to record an offer that has not been acked.
_UNOFFERED = timedelta(seconds=3)
_ROUTING_SECONDS = 2
_MOST_CHANNELS = 1_000
_MOST_TURNS = 5_000
_MOST_AUTHORS = 5_000
_MOST_PRESENCES = 20_000
_MOST_EVENTS = 50_000
_D1_AGENTS = 1_000
_D2_AGENTS = 10_000
_MOST_WEBHOOKS = 2_000


class Duties:
    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._hop_budget = settings.hop_budget
        self._agents_enabled = settings.agents_enabled
        self._activity_retention = timedelta(seconds=settings.activity_retention_seconds)
        self._event_retention = timedelta(seconds=settings.event_retention_seconds)
        self._streaming_idle = timedelta(seconds=settings.streaming_idle_seconds)
        self._d1_after = self._d2_after = self._webhooks_after = sweeps.FIRST_PAGE

    def route_overdue(self, waited: timedelta = _OVERDUE) -> int:
        """Route here rather than through a queue, so that it needs neither Redis nor a worker."""
        with self._database.transaction(None) as conn:
            channels = sweeps.overdue_channels(conn, waited, _MOST_CHANNELS)
        router = Router(self._database, self._broker, self._hop_budget)
        deadline = time.monotonic() + _ROUTING_SECONDS
        routed = 0
        while channels and time.monotonic() < deadline:
            channel = channels.pop(0)
            progress = router.route(*channel, wait=False)
            routed += progress.routed
            if progress.more_waiting:
                channels.append(channel)
        if channels:
            self._broker.request_routing(channels)
        return routed

    def lapse_turns(self) -> int:
        with self._database.transaction(None) as conn:
            expired = sweeps.lapsed_turns(conn, _MOST_TURNS)
        lapsed = 0
        for workspace_id, turn_ids in expired.items():
            with self._database.transaction(workspace_id) as conn:
                agent_ids = turns.end_turns(conn, turn_ids, turns.Outcome.LAPSED)
                news.note_lapses(conn, agent_ids)
            self._broker.tell_workspace(workspace_id, Changed(list(agent_ids)))
            lapsed += len(agent_ids)
        return lapsed

    def release_idle_posts(self) -> int:
        """Mark for routing the streaming posts that their authors have stopped updating."""
        with self._database.transaction(None) as conn:
            authors = streaming.authors_of_idle_posts(conn, self._streaming_idle, _MOST_AUTHORS)
        released = 0
        for workspace_id, author_ids in authors.items():
            with self._database.transaction(workspace_id) as conn:
                released += streaming.release_posts_of(conn, author_ids, self._streaming_idle)
        return released

    def restore_cursors(self) -> int:
        """D1, for the next page of agents: find sweep-set members that have no cursor."""
        with self._database.transaction(None) as conn:
            page, self._d1_after = sweeps.agent_page(
                conn, self._d1_after, _D1_AGENTS, listening=False
            )
        found = 0
        for workspace_id, agent_ids in page.items():
            with self._database.transaction(workspace_id) as conn:
                short = sweeps.agents_short_of_cursors(conn, agent_ids)
            if short:
                self._broker.request_replay(RESTORE_CURSORS_TASK, workspace_id, short)
                found += len(short)
        return found

    def replay_missed(self, waited: timedelta = _UNOFFERED) -> int:
        """D2, for the next page of listening agents: find mail that they were never offered."""
        with self._database.transaction(None) as conn:
            page, self._d2_after = sweeps.agent_page(
                conn, self._d2_after, _D2_AGENTS, listening=True
            )
        found = 0
        for workspace_id, agent_ids in page.items():
            with self._database.transaction(workspace_id) as conn:
                missed = [tuple(row) for row in sweeps.unoffered_mail(conn, agent_ids, waited)]
            if missed:
                self._broker.request_replay(REPLAY_MISSED_TASK, workspace_id, missed)
                found += len(missed)
        return found

    def send_notices(self) -> int:
        """Tell owners of loops, and managers of lapsed turns, in one notice for many."""
        with self._database.transaction(None) as conn:
            workspace_ids = news.workspaces_with_news(conn)
        sent = 0
        for workspace_id in workspace_ids:
            with self._database.transaction(workspace_id) as conn:
                pauses.release_stragglers(conn)
                sent += news.tell_of_loops(conn) + news.tell_of_lapses(conn)
        return sent

    def update_presence(self) -> int:
        """For agents whose API node died or came back, or who stopped polling."""
        with self._database.transaction(None) as conn:
            outdated = sweeps.outdated_presences(conn, _MOST_PRESENCES)
        changed = 0
        for workspace_id, agent_ids in outdated.items():
            with self._database.transaction(workspace_id) as conn:
                changed += presence.refresh(conn, agent_ids)
        return changed

    def request_wake_ups(self) -> int:
        """For the next page of webhooks: queue a call of those that are due."""
        # Waiting for the wakers keeps the queue to one page, however slow or absent they are.
        if not (self._agents_enabled and self._broker.wake_queue_is_empty()):
            return 0
        with self._database.transaction(None) as conn:
            page, self._webhooks_after = wake_ups.webhook_page(
                conn, self._webhooks_after, _MOST_WEBHOOKS
            )
        requested = 0
        for workspace_id, agent_ids in page.items():
            with self._database.transaction(workspace_id) as conn:
                wake_ups.drop_retired(conn, agent_ids)
                due = [each.agent_id for each in wake_ups.find_due(conn, agent_ids)]
            if due:
                self._broker.request_wake_ups(workspace_id, due)
                requested += len(due)
        return requested

    def number_events(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = sweeps.workspaces_with_pending_events(conn)
        numbered = 0
        for workspace_id in workspace_ids:
            with self._database.transaction(workspace_id) as conn:
                numbered += events.number_events(conn, _MOST_EVENTS)
        return numbered

    def prune(self) -> int:
        with self._database.transaction(None) as conn:
            pruned = sweeps.prune_nodes(conn)
            workspace_ids = sweeps.workspaces_with_old_events(conn, self._event_retention)
        for workspace_id in workspace_ids:
            with self._database.transaction(workspace_id) as conn:
                pruned += events.prune_events(conn, self._event_retention, _MOST_EVENTS)
        return pruned

    def prune_activity(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = sweeps.workspaces_with_old_activity(conn, self._activity_retention)
        pruned = 0
        for workspace_id in workspace_ids:
            with self._database.transaction(workspace_id) as conn:
                pruned += activity.prune(conn, self._activity_retention, _MOST_EVENTS)
        return pruned
