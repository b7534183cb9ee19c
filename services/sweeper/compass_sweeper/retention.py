"""The duty that removes messages past their retention, if one is set."""

import time
from datetime import timedelta

from compass_core.broker.broker import Broker
from compass_core.db.database import Database
from compass_core.mail.announcements import Changed
from compass_core.settings import Settings
from compass_core.store.delivery import retention
from compass_core.store.delivery.retention import Policy
from compass_sweeper.parts import Part, PartResult, Parts

_MOST_CHANNELS = 500
# Of each sweep, so that a large backlog does not keep PostgreSQL busy.
_SECONDS = 0.5


class Retention:
    def __init__(self, database: Database, broker: Broker, policy: Policy | None) -> None:
        self._database = database
        self._broker = broker
        self._policy = policy
        self._parts = Parts("expire_messages")

    def expire_messages(self) -> int:
        if (policy := self._policy) is None:
            return 0
        deadline = time.monotonic() + _SECONDS
        with self._database.transaction(None) as conn:
            due = dict.fromkeys(retention.due_channels(conn, policy, _MOST_CHANNELS))
            held = retention.unrouted_too_long(conn, policy)

        def expire(channel: Part) -> PartResult:
            if time.monotonic() >= deadline:
                return PartResult(0)
            if message_ids := held.pop(channel, None):
                return PartResult(self._expire_held(channel, message_ids), has_more=channel in due)
            return self._expire_routed(channel, policy)

        return self._parts.run(map(Part._make, {**held, **due}), expire)

    def _expire_routed(self, channel: Part, policy: Policy) -> PartResult:
        with self._database.transaction(channel.workspace_id) as conn:
            removal = retention.expire(conn, channel.channel_id, policy)
        if removal.agent_ids:
            # If this is lost, a node that cannot load a message asks for a replay itself.
            self._broker.tell_workspace(channel.workspace_id, Changed(list(removal.agent_ids)))
        return PartResult(removal.messages, removal.has_more)

    def _expire_held(self, channel: Part, message_ids: list[str]) -> int:
        with self._database.transaction(channel.workspace_id) as conn:
            return retention.expire_held(conn, channel.channel_id, message_ids)


def policy_of(settings: Settings) -> Policy | None:
    seconds, most = settings.message_retention_seconds, settings.message_max_age_seconds
    if seconds is None:
        return None
    return Policy(timedelta(seconds=seconds), timedelta(seconds=most) if most else None)
