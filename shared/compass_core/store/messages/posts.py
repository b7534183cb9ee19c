"""Posting. Any number of usual posts are one statement, which takes no lock on a channel."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import Connection

from compass import tracing
from compass.v1 import comms_pb2
from compass_core.caller import SYSTEM_ID, Caller, Level
from compass_core.db.database import route_after_commit
from compass_core.db.queries import AnyRow, Statement, id_array, json_rows, load_queries
from compass_core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from compass_core.ids import NO_ID, new_id, parse_id
from compass_core.rules.attachments import files_in
from compass_core.rules.blocks import asks_in, assign_ask_ids, checked_body, searchable_text
from compass_core.rules.names import HOME_TOPIC, check_label, clean_name, quoted, refuse_nul
from compass_core.rules.times import checked_span
from compass_core.settings import Limits
from compass_core.store.base import activity, presence
from compass_core.store.channels import channel_access
from compass_core.store.messages import files, topics
from compass_core.store.messages.messages import to_message

_SQL = load_queries(__file__)
_POST = {each: _SQL["PostMessages"].given("any_finishes", each) for each in (False, True)}

# The sender of notices.
SYSTEM = Caller(SYSTEM_ID, "compass", False, SYSTEM_ID, NO_ID, b"", None, NO_ID, "", Level.WRITE, 0)
# The RPCs whose success is recorded as activity by the statement that stores their post.
RECORD_OWN_SUCCESS = frozenset({"PostMessage", "PostRequest"})
# Joining serialised messages merges them.
_JOB = comms_pb2.Message(is_job=True).SerializeToString()


@dataclass(frozen=True, slots=True)
class Draft:
    """A post that has passed every check that needs no database."""

    channel_id: str
    # If it is None, the topic is the one with this name.
    topic_id: str | None
    body: comms_pb2.Message
    topic_name: str = HOME_TOPIC
    create_topic: bool = False
    client_request_id: str | None = None
    request_hash: bytes | None = None
    streaming: bool = False
    # If it is set, the channel must still be called this.
    channel_name: str | None = None
    # It acks the message that it replies to.
    finishes: bool = False
    # That message is all that a turn which is not on record has taken.
    in_quick_turn: bool = False
    # Set if its id was given out beforehand.
    id: str | None = None
    # A route task has been queued, which is to wait for it. The caller asks again after the commit.
    is_expected: bool = False


class Stored(NamedTuple):
    message: comms_pb2.Message
    # The workspace's as it was stored, if that is known.
    access_stamp: str | None = None


def draft(request: comms_pb2.PostMessageRequest, limits: Limits) -> Draft:
    body = checked_body(request.blocks, limits)
    check_label(request.client_request_id, "client_request_id")
    refuse_nul(request.if_channel_name, "channel name")
    channel_id = channel_access.parse_channel_id(request.channel_id)
    topic_id = parse_id(request.topic_id) if request.topic_id else None
    topic_name = clean_name(request.topic_name or HOME_TOPIC, "topic name", limits)
    reply_to = _replied_to(request)
    request_id, request_hash = request.client_request_id or None, None
    if request.finish:
        request_id = finishing_request_id(reply_to)
    elif request_id:
        # Taken before the asks get their ids, which would differ on a retry.
        place = f"{channel_id}\0{topic_id or ''}\0{topic_name.casefold()}\0"
        request_hash = hashlib.sha256(place.encode() + _content(body)).digest()
    assign_ask_ids(body)
    body.reply_to_message_id = reply_to
    if request.HasField("trace") and (trace := tracing.checked(request.trace)):
        body.trace.CopyFrom(trace)
    if request.expires_in_ms:
        checked_span(request.expires_in_ms, "expiry")
        body.deadline_unix_ms = time.time_ns() // 1_000_000 + request.expires_in_ms
    return Draft(
        channel_id=channel_id,
        topic_id=topic_id,
        topic_name=topic_name,
        create_topic=request.create_topic,
        body=body,
        client_request_id=request_id,
        request_hash=request_hash,
        streaming=request.streaming,
        channel_name=request.if_channel_name or None,
        finishes=request.finish,
        in_quick_turn=request.finish and request.in_quick_turn,
    )


def finishing_request_id(message_id: str) -> str:
    """That of an answer which finishes the message. It is what makes that its agent's only one."""
    return f"compass:finish:{message_id}"


def _content(body: comms_pb2.Message) -> bytes:
    """Without the ids of files, which a program that starts again uploads anew."""
    if files_in(body):
        body = comms_pb2.Message(blocks=body.blocks)
        for file in files_in(body):
            file.id = ""
    return body.SerializeToString(deterministic=True)


def _replied_to(request: comms_pb2.PostMessageRequest) -> str:
    if request.finish and request.streaming:
        raise InvalidArgument("A post that finishes a message cannot be streaming. Choose one.")
    if not (request.reply_to_message_id or request.finish):
        return ""
    if (message_id := parse_id(request.reply_to_message_id)) == NO_ID:
        raise InvalidArgument("Give the whole id of the message to answer in reply_to_message_id.")
    return message_id


def is_plain(draft: Draft) -> bool:
    return not (draft.streaming or asks_in(draft.body) or files_in(draft.body))


def post_together(posts: Sequence[tuple[Caller, Draft]]) -> Statement[list[Stored | None]]:
    """Stores plain posts, and leaves asking for their routing to the caller. None needs `post`."""
    inserting = _inserting(posts)

    def read(rows: Sequence[AnyRow]) -> list[Stored | None]:
        return [
            Stored(_as_stored(draft, row), row.access_stamp) if row and row.seq else None
            for (_, draft), row in zip(posts, inserting.read(rows), strict=True)
        ]

    return Statement(inserting.query, inserting.parameters, read)


def post(conn: Connection, caller: Caller, draft: Draft) -> comms_pb2.Message:
    """Store a message and mark it to be routed, or return the one that this request repeats."""
    (outcome,) = _inserting([(caller, draft)]).run(conn)
    if outcome is None:
        raise channel_access.no_such_channel()
    if outcome.barred_as == "only_reads":
        raise channel_access.only_reads()
    if outcome.barred_as == "cancelled":
        raise FailedPrecondition(
            "A person has cancelled the work on that message. Leave it unanswered."
        )
    if outcome.barred_as == "id_waits":
        raise _reused_id(draft)
    if outcome.barred_as == "archived":
        raise NotFound("This channel is archived. Post in another, or have it brought back.")
    if outcome.barred_as:
        raise NotFound(
            "This channel is OWNER_ONLY, so only its owner may post. Reply in another channel."
        )
    if outcome.seq is not None:
        return _stored(conn, caller, draft, outcome)
    if (first := _first_post(conn, caller, draft, outcome.id)) is not None:
        if caller.is_agent:
            attempt = activity.Attempt(
                new_id(), caller.id, caller.owner_id, _operation(draft), "succeeded"
            )
            activity.recording([attempt]).run(conn)
        return first
    if draft.topic_id is None:
        topic_id = topics.open_topic(
            conn, caller, draft.channel_id, draft.topic_name, create=draft.create_topic
        )
        return post(conn, caller, replace(draft, topic_id=topic_id))
    if (survivor_id := topics.merged_into(conn, draft.topic_id)) is None:
        raise InvalidArgument(
            "The topic_id is not a topic of this channel. List its topics, or use topic_name."
        )
    return post(conn, caller, replace(draft, topic_id=survivor_id))


def post_text(conn: Connection, caller: Caller, channel_id: str, text: str) -> str:
    """Returns its id."""
    body = comms_pb2.Message(blocks=[comms_pb2.MessageBlock(text=text)])
    return post(conn, caller, Draft(channel_id, None, body)).id


def post_answer(
    conn: Connection, caller: Caller, asking: comms_pb2.Message, ask: comms_pb2.Ask
) -> None:
    body = comms_pb2.Message()
    body.blocks.add(
        ask_answer=comms_pb2.AskAnswerBlock(ask=ask, asker_account_id=asking.author_account_id)
    )
    post(conn, caller, Draft(asking.channel_id, asking.topic_id, body))


def _inserting(posts: Sequence[tuple[Caller, Draft]]) -> Statement[list[AnyRow | None]]:
    """None for a non-participant. `seq` is null if it was refused, repeated or found no topic."""
    bodies = [draft.body.SerializeToString() for _, draft in posts]
    starts = accumulate(map(len, bodies), initial=0)
    drafts: list[dict[str, Any]] = [
        {
            "draft_id": draft.id or new_id(),
            "author_id": caller.id,
            "owner_id": caller.owner_id,
            "channel_id": draft.channel_id,
            "topic_id": draft.topic_id,
            "folded_topic_name": draft.topic_name.casefold() if draft.topic_id is None else None,
            "body_at": next(starts),
            "body_size": len(body),
            "text": searchable_text(draft.body),
            "is_answer": draft.body.blocks[0].HasField("ask_answer"),
            "streaming": draft.streaming,
            "client_request_id": draft.client_request_id,
            "request_hash": draft.request_hash,
            "channel_name": draft.channel_name,
            "reply_to_id": draft.body.reply_to_message_id or None,
            "operation": _operation(draft),
            "finished_id": draft.body.reply_to_message_id if draft.finishes else None,
            "in_quick_turn": draft.in_quick_turn,
            "is_expected": draft.is_expected,
        }
        for (caller, draft), body in zip(posts, bodies, strict=True)
    ]

    def read(rows: Sequence[AnyRow]) -> list[AnyRow | None]:
        by_id = {row.draft_id: row for row in rows}
        return [by_id.get(each["draft_id"]) for each in drafts]

    parameters = {"drafts": json_rows(drafts), "bodies": b"".join(bodies), "job": _JOB}
    return Statement(_POST[any(draft.finishes for _, draft in posts)], parameters, read)


def _operation(draft: Draft) -> str:
    return "PostRequest" if draft.body.is_request else "PostMessage"


def _stored(conn: Connection, caller: Caller, draft: Draft, row: AnyRow) -> comms_pb2.Message:
    files.attach(conn, caller, row.id, files_in(draft.body))
    about = {"message_id": row.id, "caller_id": caller.id}
    if draft.streaming:
        _SQL["HoldBack"].run(conn, **about, channel_id=draft.channel_id, seq=row.seq)
    elif not draft.is_expected:
        route_after_commit(conn, draft.channel_id)
    if asks := asks_in(draft.body):
        _SQL["NoteAsks"].run(conn, **about, added=id_array(ask.ask_id for ask in asks))
        if caller.is_agent:
            presence.refresh(conn, [caller.id])
    return _as_stored(draft, row)


def _as_stored(draft: Draft, row: AnyRow) -> comms_pb2.Message:
    message = to_message(row)
    message.MergeFrom(draft.body)
    # The row was read before the message was held back.
    message.streaming = draft.streaming
    return message


def _first_post(
    conn: Connection, caller: Caller, draft: Draft, message_id: str
) -> comms_pb2.Message | None:
    if draft.client_request_id is None:
        return None
    first = _SQL["FirstPost"].first(
        conn, caller_id=caller.id, client_request_id=draft.client_request_id, id=message_id
    )
    if first is None:
        return None
    if not (message := to_message(first)).HasField("redaction"):  # Which took its hash too.
        check_repeat(draft, first.request_hash)
    return message


def check_repeat(draft: Draft, first_hash: bytes | None) -> None:
    if first_hash != draft.request_hash:
        raise _reused_id(draft)


def _reused_id(draft: Draft) -> AlreadyExists:
    return AlreadyExists(
        f"The client_request_id {quoted(draft.client_request_id or '')} was already used for "
        "another channel, topic, content or schedule. Give each message its own."
    )
