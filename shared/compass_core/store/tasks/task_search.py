"""The search of tasks, and the index behind it. It ranks a bounded number of matches."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.rules.search_words import MOST_SEARCHABLE_CHARACTERS, indexed_text, parsed_query
from compass_core.store.tasks import task_reads

_SQL = load_queries(__file__)

_DEFAULT_PAGE = 50
_LARGEST_PAGE = 200
# The latest tasks are read without the index. With enough matches, the search ends there.
_RECENT = 1_000
_MOST_FROM_INDEX = 2_000


def search_tasks(conn: Connection, query: str, limit: int) -> list[pb.Task]:
    parsed, most = parsed_query(query), min(limit or _DEFAULT_PAGE, _LARGEST_PAGE)
    ids = _SQL["RecentMatches"].column(conn, query=parsed, most=_RECENT)
    if len(ids) < _LARGEST_PAGE:
        ids += _SQL["IndexedMatches"].column(conn, query=parsed, most=_MOST_FROM_INDEX)
    best = _SQL["BestMatches"].column(conn, query=parsed, ids=id_array(set(ids)), most=most)
    best = list(dict.fromkeys(filter(None, [task_reads.id_of(conn, query), *best])))[:most]
    return sorted(task_reads.load_many(conn, best), key=lambda task: best.index(task.id))


def index(conn: Connection, task_id: str, ordinal: int = 0) -> None:
    """After a change to that comment of a locked task, or with 0 to its title or description."""
    parts: list[list[AnyRow]] = []
    room = 0
    for row in _SQL["TextsOfPart"].rows(conn, task_id=task_id, ordinal=ordinal):
        if (room := room - len(row.text) - 1) < 0:
            parts.append([])
            room = MOST_SEARCHABLE_CHARACTERS - len(row.text) - 1
        parts[-1].append(row)
    for rows in parts:
        _SQL["SavePart"].run(
            conn,
            task_id=task_id,
            first_ordinal=rows[0].ordinal,
            title=indexed_text(rows[0].title),
            text=indexed_text("\n".join(row.text for row in rows)),
        )


def reindex(conn: Connection, ids: Collection[str]) -> None:
    task_ids = _SQL["LockTasks"].column(conn, ids=id_array(ids))
    _SQL["DropParts"].run(conn, ids=id_array(task_ids))
    for task_id in task_ids:
        index(conn, task_id)
