"""Posts that are readable at once but routed only when their author has finished them."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass_core.database import route_after_commit
from compass_core.store.queries import id_array, load_queries

_SQL = load_queries(__file__)


def release_posts_of(conn: Connection, author_ids: Collection[str]) -> None:
    for channel_id in _SQL["ReleasePostsOf"].column(conn, author_ids=id_array(author_ids)):
        route_after_commit(conn, channel_id)
