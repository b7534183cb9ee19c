"""Brings what the first release stored under today's rules for names and words, in batches."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import load_queries
from compass_core.ids import NO_ID
from compass_core.settings import KIB
from compass_core.store.channels import channel_names
from compass_core.store.messages import search, topics
from compass_core.store.tasks import task_search

_SQL = load_queries(__file__)

# In order, with the largest last.
_REINDEX: dict[str, Callable[[Connection, Collection[str]], None]] = {
    "channels": channel_names.refold,
    "topics": topics.refold,
    "tasks": task_search.reindex,
    "messages": search.reindex,
}
_MOST_ROWS = 500
_MOST_BYTES = 256 * KIB


class Batch(NamedTuple):
    source: str
    after_id: str
    # None if there is no more.
    last_id: str | None
    ids_by_workspace: dict[str, list[str]]


def next_batch(conn: Connection) -> Batch | None:
    """Across all workspaces. While that release still writes, it waits at the beginning."""
    for source, after_id, must_wait in _SQL["Progress"].rows(conn, sources=list(_REINDEX)):
        if must_wait and after_id != NO_ID:
            _SQL["SaveProgress"].run(conn, source=source, from_id=after_id, to_id=NO_ID)
        elif after_id and not must_wait:
            return _batch_after(conn, source, after_id)
    return None


def _batch_after(conn: Connection, source: str, after_id: str) -> Batch:
    """One that is not full is the last, or a busy fleet's new rows would be followed for ever."""
    rows = _SQL["NextRows"].rows(conn, source=source, after_id=after_id, most=_MOST_ROWS)
    ids, size = defaultdict(list), 0
    for count, row in enumerate(rows, 1):
        ids[row.workspace_id].append(row.id)
        if (size := size + row.bytes) >= _MOST_BYTES or count == _MOST_ROWS:
            return Batch(source, after_id, row.id, ids)
    return Batch(source, after_id, None, ids)


def reindex(conn: Connection, batch: Batch, workspace_id: str) -> None:
    _REINDEX[batch.source](conn, batch.ids_by_workspace[workspace_id])


def finish(conn: Connection, batch: Batch) -> None:
    _SQL["SaveProgress"].run(conn, source=batch.source, from_id=batch.after_id, to_id=batch.last_id)
