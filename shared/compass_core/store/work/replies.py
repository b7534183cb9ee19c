"""Matches posts to the requests that they answer, as they are routed."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection

from compass.v1.comms_pb2 import Message
from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.mail.records import LogPosition
from compass_core.store.messages.posts import finishing_request_id

_SQL = load_queries(__file__)

# Joining serialised messages merges them.
_ANSWER = Message(is_answer=True).SerializeToString()
_LATE = Message(late=True).SerializeToString()


def note_replies(
    conn: Connection,
    channel_id: str,
    messages: Sequence[Message],
    read_ids: Mapping[str, Sequence[str]],
) -> dict[str, str]:
    """Marks them as answers, in `messages` too, and gives the requester of each by its id.

    A post that names no message answers the only one of its channel among its `read_ids`.
    """
    candidates = {
        each.id: [each.reply_to_message_id] if each.reply_to_message_id else read_ids.get(each.id)
        for each in messages
        if not (each.is_request or each.is_job or each.interrupted)
    }
    named = {each for some in candidates.values() for each in some or ()}
    rows = _SQL["LockRequests"].rows(conn, ids=id_array(named), channel_id=channel_id)
    in_channel = {row.id: row for row in rows}
    replies, requester_ids = [], {}
    for message in messages:
        found = list(filter(None, map(in_channel.get, candidates.get(message.id) or ())))
        if len(found) != 1 or message.author_account_id not in (request := found[0]).recipient_ids:
            continue
        is_settled = request.state in ("answered", "failed")
        if is_settled and not message.reply_to_message_id:
            continue
        message.is_answer, message.late = True, request.is_over and not is_settled
        requester_ids[message.id] = request.requester_id
        replies.append(
            {
                "id": message.id,
                "request_id": None if request.is_over else request.id,
                "is_named": bool(message.reply_to_message_id),
                "finishing_id": finishing_request_id(request.id),
                "is_late": message.late,
            }
        )
    if replies:
        _SQL["NoteReplies"].run(conn, replies=json_rows(replies), answer=_ANSWER, late=_LATE)
    return requester_ids


def mark_late(conn: Connection, reply_ids: Collection[str]) -> list[LogPosition]:
    """For replies that have been routed. Returns where they are."""
    rows = _SQL["MarkLate"].rows(conn, ids=id_array(reply_ids), late=_LATE)
    return [LogPosition(*row) for row in rows]
