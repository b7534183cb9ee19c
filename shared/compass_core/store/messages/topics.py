"""The topics of a channel."""

from collections.abc import Collection

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from compass.names import fold
from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import NotFound
from compass_core.ids import new_id, parse_id
from compass_core.rules.names import HOME_TOPIC, clean_name, quoted
from compass_core.rules.paging import Page, Paging
from compass_core.settings import Limits
from compass_core.store.base import events
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)


def open_topic(
    conn: Connection, caller: Caller, channel_id: str, name: str, *, create: bool
) -> str:
    """The topic of that name, unarchived. The home topic is made on first use."""
    key = {"channel_id": channel_id, "folded_name": _key(conn, channel_id, name)}
    if key["folded_name"] == HOME_TOPIC:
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


def _key(conn: Connection, channel_id: str, name: str) -> str:
    """The first release folded only case, so a look-alike that it stored keeps a key of its own."""
    folded, caseless = fold(name), name.casefold()
    is_stored = caseless != folded and _SQL["FindTopic"].value(
        conn, channel_id=channel_id, folded_name=caseless
    )
    return caseless if is_stored else folded


def refold(conn: Connection, ids: Collection[str]) -> None:
    for row in _SQL["TopicsById"].rows(conn, ids=id_array(ids)):
        if (folded := fold(row.name)) != row.folded_name:
            _SQL["RefoldTopic"].run(conn, id=row.id, name=row.name, folded_name=folded)


def merged_into(conn: Connection, topic_id: str) -> str | None:
    survivor_id: str | None = _SQL["MergedInto"].value(conn, id=topic_id)
    return survivor_id


def update_topic(
    conn: Connection, caller: Caller, request: comms_pb2.UpdateTopicRequest, limits: Limits
) -> comms_pb2.Topic:
    name = clean_name(request.name, "topic name", limits) if request.HasField("name") else None
    archived = request.archived if request.HasField("archived") else None
    topic = _lock_topic(conn, caller, parse_id(request.topic_id))
    key = name and _key(conn, topic.channel_id, name)
    try:
        # Only the index can tell whether the name is free: a post may be creating it just now.
        with conn.begin_nested():
            changed = _change(conn, topic.id, archived, name, key)
    except IntegrityError:
        assert key is not None
        return _merge(conn, topic, key, archived)
    if changed:
        events.record(conn, "topic_upserted", topic.id)
    return to_topic(_SQL["TopicById"].one(conn, id=topic.id))


def _lock_topic(conn: Connection, caller: Caller, topic_id: str) -> AnyRow:
    topic = _SQL["TopicById"].first(conn, id=topic_id)
    # The channel's lock puts its renames and merges in one order.
    channel = channel_access.find(conn, caller, topic.channel_id, lock=True) if topic else None
    if channel and channel.participates and (topic := _SQL["LockTopic"].first(conn, id=topic_id)):
        channel_access.check_may_change(caller, channel, "topics")
        channel_access.check_may_moderate(caller, channel, "rename, merge or archive its topics")
        return topic
    raise NotFound(
        "Topic not found, or you are not a participant of its channel. List the channel's topics."
    )


def _change(
    conn: Connection,
    topic_id: str,
    archived: bool | None,
    name: str | None = None,
    key: str | None = None,
) -> bool:
    changed = _SQL["ChangeTopic"].value(
        conn, id=topic_id, name=name, folded_name=key, archived=archived
    )
    return changed is not None


def _merge(conn: Connection, topic: AnyRow, key: str, archived: bool | None) -> comms_pb2.Topic:
    into_id = _SQL["FindTopic"].value(conn, channel_id=topic.channel_id, folded_name=key)
    _SQL["MoveMessages"].run(conn, id=topic.id, into_id=into_id)
    _SQL["RetireTopic"].run(conn, id=topic.id, into_id=into_id)
    if archived is None and not topic.archived:
        archived = False  # A live conversation must not vanish into an archived topic.
    _change(conn, into_id, archived)
    events.record(conn, "topic_upserted", into_id, merged_topic_id=topic.id)
    return to_topic(_SQL["TopicById"].one(conn, id=into_id))


def list_topics(
    conn: Connection, caller: Caller, request: comms_pb2.ListTopicsRequest
) -> Page[comms_pb2.Topic]:
    channel = channel_access.require_participation(conn, caller, request.channel_id)
    paging = Paging("topics", request.page_size, request.page_token)
    rows = _SQL["ListTopics"].rows(
        conn,
        channel_id=channel.id,
        include_archived=request.include_archived,
        after=paging.after(),
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: row.folded_name, to_topic)


def to_topic(row: AnyRow) -> comms_pb2.Topic:
    return comms_pb2.Topic(
        id=row.id,
        channel_id=row.channel_id,
        name=row.name,
        created_at_unix_ms=int(row.created_at.timestamp() * 1000),
        created_by_account_id=row.created_by,
        archived=row.archived,
    )
