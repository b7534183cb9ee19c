"""The duty that removes messages past their retention, if one is set."""

import time
from collections import deque
from datetime import timedelta

from compass_core.broker import Broker
from compass_core.database import Database
from compass_core.mail.notices import Changed
from compass_core.settings import Settings
from compass_core.store import retention
from compass_core.store.retention import Policy

_MOST_CHANNELS = 500
# The other duties wait for this one.
_SECONDS = 0.5


class Retention:
    def __init__(self, database: Database, broker: Broker, policy: Policy | None) -> None:
        self._database = database
        self._broker = broker
        self._policy = policy

    def expire_messages(self) -> int:
        if self._policy is None:
            return 0
        deadline = time.monotonic() + _SECONDS
        removed = 0
        if self._policy.max_age is not None:
            removed += self._expire_held(self._policy.max_age, deadline - _SECONDS / 2)
        return removed + self._expire_routed(self._policy, deadline)

    def _expire_routed(self, policy: Policy, deadline: float) -> int:
        with self._database.transaction(None) as conn:
            channels = deque(retention.due_channels(conn, policy, _MOST_CHANNELS))
        removed = 0
        while channels:
            workspace_id, channel_id = channels.popleft()
            with self._database.transaction(workspace_id) as conn:
                removal = retention.expire(conn, channel_id, policy)
            removed += removal.messages
            if removal.agent_ids:
                # If this is lost, a node that cannot load a message asks for a replay itself.
                self._broker.tell_workspace(workspace_id, Changed(list(removal.agent_ids)))
            if removal.has_more:
                channels.append((workspace_id, channel_id))
            if time.monotonic() >= deadline:
                break
        return removed

    def _expire_held(self, max_age: timedelta, deadline: float) -> int:
        with self._database.transaction(None) as conn:
            held = retention.long_held_posts(conn, max_age)
        removed = 0
        for (workspace_id, channel_id), message_ids in held.items():
            with self._database.transaction(workspace_id) as conn:
                removed += retention.expire_held(conn, channel_id, message_ids)
            if time.monotonic() >= deadline:
                break
        return removed


def policy_of(settings: Settings) -> Policy | None:
    seconds, most = settings.message_retention_seconds, settings.message_max_age_seconds
    if seconds is None:
        return None
    return Policy(timedelta(seconds=seconds), timedelta(seconds=most) if most else None)
