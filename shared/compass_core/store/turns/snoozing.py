"""An agent's putting off of mail. It rests as that of a failed turn does, and spends no attempt."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries
from compass_core.rules.times import checked_span
from compass_core.store.work import job_reviews

_SQL = load_queries(__file__)

# Or a handler that always snoozes would spin.
_SHORTEST = timedelta(seconds=1)


def snooze(conn: Connection, agent_id: str, message_ids: Collection[str], delay_ms: int) -> None:
    delay = max(checked_span(delay_ms, "end of the snooze"), _SHORTEST)
    _SQL["Snooze"].run(conn, agent_id=agent_id, ids=id_array(message_ids), delay=delay)
    job_reviews.review(conn, [agent_id])
