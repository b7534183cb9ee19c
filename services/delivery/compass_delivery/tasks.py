"""The Celery tasks. Each is safe to run twice or never: PostgreSQL remembers the work."""

import logging
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from celery import Celery

from compass_core.broker import broker
from compass_core.broker.route_tasks import ROUTE_TASK
from compass_core.db.database import Database
from compass_core.mail.announcements import Changed, Replayed, encode
from compass_core.routing import Router
from compass_core.settings import MIB, Settings
from compass_core.store.base import sweep_set
from compass_core.store.delivery import inboxes
from compass_delivery.consuming import equip

log = logging.getLogger(__name__)

# Redis cuts off a subscriber that falls a few megabytes behind.
_MOST_ANSWER_BYTES = MIB


class Tasks:
    """Connects on first use, which is after the worker has forked."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _database(self) -> Database:
        return Database(self._settings, gives_way=True)

    @cached_property
    def _broker(self) -> broker.Broker:
        return broker.Broker(self._settings)

    @cached_property
    def _router(self) -> Router:
        return Router(self._database, self._broker, self._settings.hop_budget)

    def register(self, app: Celery) -> None:
        tasks: dict[str, Callable[..., None]] = {
            ROUTE_TASK: self.route,
            broker.REPLAY_TASK: self.replay,
            broker.RESTORE_CURSORS_TASK: self.restore_cursors,
            broker.REPLAY_MISSED_TASK: self.replay_missed,
        }
        equip(app, tasks)

    def route(self, workspace_id: str, channel_id: str) -> None:
        progress = self._router.route(workspace_id, channel_id, wait=True)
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
        # The node asks again for those left out, or with none loads them itself.
        while len(encode(loaded)) > _MOST_ANSWER_BYTES:
            del loaded[len(loaded) // 2 :]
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
            agent_ids = {agent_id for agent_id, _, _ in sweep_set.still_owed(conn, missed)}
        if agent_ids:
            self._broker.tell_workspace(workspace_id, Changed(list(agent_ids), is_hint=True))
