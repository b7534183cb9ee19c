"""Full-text search. It ranks a bounded number of matches, however common the words are."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.rules.blocks import searchable_text
from compass_core.rules.search_words import parsed_query
from compass_core.store.base import events
from compass_core.store.channels import channel_access
from compass_core.store.messages import messages

_SQL = load_queries(__file__)

# The latest messages, shared out among the channels, are read without the index.
_RECENT = 2_000
_LEAST_RECENT_PER_CHANNEL = 10
# With this many matches among them, a word is too common to look for further back.
_COMMON = 200
_MOST_FROM_INDEX = 2_000


def search_messages(
    conn: Connection, caller: Caller, request: comms_pb2.SearchMessagesRequest
) -> list[comms_pb2.Message]:
    """Best match first. A channel in which the caller does not participate has no matches."""
    query = parsed_query(request.query)
    channel_ids = _channels_to_search(conn, caller, request.channel_id)
    if not (channel_ids and query):
        return []
    search = {
        "query": query,
        "channel_ids": id_array(channel_ids),
        "snapshot_seq": events.snapshot_bound(conn, request.snapshot_seq),
    }
    per_channel = max(_RECENT // len(channel_ids), _LEAST_RECENT_PER_CHANNEL)
    ids = _SQL["RecentMatches"].column(conn, **search, per_channel=per_channel)
    if len(ids) < _COMMON:
        ids += _SQL["IndexedMatches"].column(conn, **search, most=_MOST_FROM_INDEX)
    rows = _SQL["BestMatches"].rows(
        conn, **search, **messages.page_bounds(request.limit), ids=id_array(set(ids))
    )
    return [messages.to_message(row) for row in rows]


def reindex(conn: Connection, ids: Collection[str]) -> None:
    rows = _SQL["LockBodies"].rows(conn, ids=id_array(ids))
    texts = {row.id: searchable_text(comms_pb2.Message.FromString(row.body)) for row in rows}
    _SQL["ReplaceWords"].run(conn, ids=id_array(texts), texts=json_rows(texts))


def _channels_to_search(conn: Connection, caller: Caller, typed_id: str) -> list[str]:
    if not typed_id:
        return _SQL["ChannelsWithMessages"].column(conn, caller_id=caller.id)
    channel = channel_access.find(conn, caller, typed_id)
    return [channel.id] if channel and channel.participates else []
