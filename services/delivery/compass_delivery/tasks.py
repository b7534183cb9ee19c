"""The Celery tasks. Each is safe to run twice or never: PostgreSQL remembers the work."""

import logging
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from celery import Celery

from compass_core import broker
from compass_core.database import Database
from compass_core.mail.notices import Changed, Replayed
from compass_core.route_tasks import ROUTE_TASK
from compass_core.routing import Router
from compass_core.settings import Settings
from compass_core.store import inboxes, sweep_set
from compass_delivery.consuming import measured

log = logging.getLogger(__name__)


class Tasks:
    """Connects on first use, which is after the worker has forked."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _database(self) -> Database:
        return Database(self._settings)

    @cached_property
    def _broker(self) -> broker.Broker:
        return broker.Broker(self._settings)

    def register(self, app: Celery) -> None:
        tasks: dict[str, Callable[..., None]] = {
            ROUTE_TASK: self.route,
            broker.REPLAY_TASK: self.replay,
            broker.RESTORE_CURSORS_TASK: self.restore_cursors,
            broker.REPLAY_MISSED_TASK: self.replay_missed,
        }
        for name, work in tasks.items():
            app.task(name=name, shared=False, typing=False)(measured(work))

    def route(self, workspace_id: str, channel_id: str) -> None:
        progress = Router(self._database, self._broker, self._settings.hop_budget).route(
            workspace_id, channel_id, wait=True
        )
        if progress.more_waiting:
            # To the back of the queue, so that a flood cannot keep the worker to itself.
            self._broker.request_routing([(workspace_id, channel_id)])

    def replay(
        self,
        workspace_id: str,
        agent_ids: list[str],
        with_pins: list[str],
        node_id: str,
        request_id: int,
    ) -> None:
        with self._database.transaction(workspace_id) as conn:
            access_version, loaded = inboxes.load_inboxes(conn, agent_ids, with_pins)
        self._broker.tell_node(node_id, Replayed(request_id, access_version, loaded))

    def restore_cursors(self, workspace_id: str, agent_ids: list[str]) -> None:
        """D1: give these agents a cursor in each channel of their sweep set that lacks one."""
        short = defaultdict(list)
        with self._database.transaction(workspace_id) as conn:
            for swept in sweep_set.sweep_channels(conn, agent_ids):
                if not swept.has_cursor:
                    short[swept.channel_id].append(swept.agent_id)
        for channel_id, members in short.items():
            with self._database.transaction(workspace_id) as conn:
                restored = sweep_set.restore_cursors(conn, channel_id, members)
            log.warning("restored %d missing cursors in channel %s", restored, channel_id)
            self._broker.tell_workspace(workspace_id, Changed(members))

    def replay_missed(self, workspace_id: str, missed: list[tuple[str, str, bool]]) -> None:
        """D2: have the nodes replay for those of these agents who may still be handed the mail."""
        with self._database.transaction(workspace_id) as conn:
            swept = sweep_set.in_sweep_set(conn, [(agent, channel) for agent, channel, _ in missed])
        agent_ids = {
            agent_id
            for agent_id, channel_id, is_deliver in missed
            if (agent_id, channel_id) in swept and (swept[agent_id, channel_id] or not is_deliver)
        }
        if agent_ids:
            self._broker.tell_workspace(workspace_id, Changed(list(agent_ids)))
