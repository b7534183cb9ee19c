"""The duties that keep time: posts that are due, and mail that has expired."""

from compass_core.broker.broker import Broker
from compass_core.db.database import Database
from compass_core.db.errors import Outage
from compass_core.mail.announcements import Changed
from compass_core.settings import Limits
from compass_core.store.base import due_notices
from compass_core.store.messages import firing
from compass_core.store.routing import expiry
from compass_sweeper.parts import Part, PartResult, Parts

_POSTS_AT_ONCE = 20
_MOST_CHANNELS = 1_000


class Timers:
    def __init__(self, limits: Limits, database: Database, broker: Broker) -> None:
        self._limits = limits
        self._database = database
        self._broker = broker
        self._parts = {duty: Parts(duty) for duty in ("fire_due_posts", "settle_expired")}

    def fire_due_posts(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = firing.workspaces_with_due_posts(conn)
        return self._parts["fire_due_posts"].run(map(Part, workspace_ids), self._fire_some)

    def _fire_some(self, part: Part) -> PartResult:
        with self._database.transaction(part.workspace_id) as conn:
            due = firing.due_ids(conn, _POSTS_AT_ONCE)
        fired = sum(self._fire(part.workspace_id, each) for each in due)
        return PartResult(fired, has_more=len(due) == _POSTS_AT_ONCE)

    def _fire(self, workspace_id: str, scheduled_id: str) -> bool:
        try:
            with self._database.transaction(workspace_id) as conn:
                fired = firing.fire(conn, scheduled_id, self._limits)
                due_notices.note(conn, "refused", fired.refused_ids)
                return fired.posted
        except Outage:
            raise
        except Exception:
            with self._database.transaction(workspace_id) as conn:
                firing.put_off(conn, scheduled_id)
            raise

    def settle_expired(self) -> int:
        with self._database.transaction(None) as conn:
            spans = expiry.expired_spans(conn, _MOST_CHANNELS)

        def settle(channel: Part) -> PartResult:
            with self._database.transaction(channel.workspace_id) as conn:
                messages, agent_ids, rewritten = expiry.settle_expired(
                    conn, channel.channel_id, spans[channel].pop(0)
                )
            if agent_ids or rewritten:
                changed = Changed(agent_ids, rewritten=rewritten)
                self._broker.tell_workspace(channel.workspace_id, changed)
            return PartResult(messages, has_more=bool(spans[channel]))

        return self._parts["settle_expired"].run(map(Part._make, spans), settle)
