"""Posts that are readable at once but routed only when their author has finished them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection

from compass.v1.comms_pb2 import Message
from compass_core.db.database import route_after_commit
from compass_core.db.queries import id_array, load_queries

_SQL = load_queries(__file__)

# Joining serialised messages merges them.
_INTERRUPTED = Message(interrupted=True).SerializeToString()


def finish_posts_of(conn: Connection, author_ids: Collection[str]) -> None:
    """Their turns have ended well."""
    _release(conn, author_ids, None, b"")


def release_posts_of(
    conn: Connection, author_ids: Collection[str], idle: timedelta | None = None
) -> int:
    """Deliver as they stand all their posts, or those left for `idle`. Returns how many."""
    return _release(conn, author_ids, idle, _INTERRUPTED)


def interrupt_posts_of(conn: Connection, author_ids: Collection[str]) -> None:
    """Their turns did not end well, and the work will be done again. These go to nobody."""
    _SQL["InterruptPostsOf"].run(
        conn, author_ids=id_array(author_ids), mark=_INTERRUPTED, is_void=True
    )


def _release(
    conn: Connection, author_ids: Collection[str], idle: timedelta | None, mark: bytes
) -> int:
    channel_ids = _SQL["ReleasePostsOf"].column(
        conn, author_ids=id_array(author_ids), idle=idle, mark=mark, is_void=False
    )
    for channel_id in channel_ids:
        route_after_commit(conn, channel_id)
    return len(channel_ids)


def note_update(conn: Connection, author_id: str, message_id: str, *, final: bool) -> bool:
    """Keep a post streaming or, with `final`, release it. Returns whether it was streaming."""
    query = _SQL["FinishPost" if final else "TouchPost"]
    channel_id = query.value(conn, author_id=author_id, message_id=message_id)
    if final and channel_id is not None:
        route_after_commit(conn, channel_id)
    return channel_id is not None


def authors_of_idle_posts(conn: Connection, idle: timedelta, most: int) -> dict[str, list[str]]:
    """By workspace, across all of them."""
    author_ids = defaultdict(list)
    for row in _SQL["AuthorsOfIdlePosts"].rows(conn, idle=idle, most=most):
        author_ids[row.workspace_id].append(row.author_id)
    return author_ids
