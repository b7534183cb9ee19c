"""The topics of a channel."""

from typing import Any

from sqlalchemy import Connection, Row

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.errors import NotFound
from compass_core.ids import new_id
from compass_core.names import HOME_TOPIC, quoted
from compass_core.paging import Page, Paging
from compass_core.store import channel_gate, events
from compass_core.store.queries import load_queries

_SQL = load_queries(__file__)


def open_topic(
    conn: Connection, caller: Caller, channel_id: str, name: str, *, create: bool
) -> str:
    """The id of the topic of that name, unarchived. The home topic is made on first use."""
    key = {"channel_id": channel_id, "folded_name": name.casefold()}
    if name.casefold() == HOME_TOPIC:
        name, create = HOME_TOPIC, True
    if create:
        topic_id = _SQL["UpsertTopic"].value(
            conn, **key, id=new_id(), name=name, created_by=caller.id
        )
    else:
        topic_id = _SQL["UnarchiveTopic"].value(conn, **key)
    if topic_id is not None:
        events.record(conn, "topic_upserted", topic_id)
    elif (topic_id := _SQL["FindTopic"].value(conn, **key)) is None:
        raise NotFound(
            f"The channel has no topic {quoted(name)}. Check the name, or set create_topic."
        )
    return str(topic_id)


def list_topics(
    conn: Connection, caller: Caller, request: comms_pb2.ListTopicsRequest
) -> Page[comms_pb2.Topic]:
    channel = channel_gate.require_participation(conn, caller, request.channel_id)
    paging = Paging("topics", request.page_size, request.page_token)
    rows = _SQL["ListTopics"].rows(
        conn,
        channel_id=channel.id,
        include_archived=request.include_archived,
        after=paging.after(),
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: row.folded_name, to_topic)


def to_topic(row: Row[Any]) -> comms_pb2.Topic:
    return comms_pb2.Topic(
        id=row.id,
        channel_id=row.channel_id,
        name=row.name,
        created_at_unix_ms=int(row.created_at.timestamp() * 1000),
        created_by_account_id=row.created_by,
        archived=row.archived,
    )
