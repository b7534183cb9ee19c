"""Chooses a channel's next batch and parses its mentions, before the channel is locked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1.comms_pb2 import Message
from compass_core.db.queries import load_queries
from compass_core.rules.mentions import SIGN, WIDE_SIGN, mentions_in
from compass_core.settings import KIB, MIB
from compass_core.store.routing import causes, steering

_SQL = load_queries(__file__)

_BATCH_BYTES = MIB
# Nested lists take 2 s a megabyte to parse.
_BATCH_PARSED_BYTES = 128 * KIB
_BATCH_MENTIONS = 2_000
_BATCH_READ_MESSAGES = 10_000


@dataclass(slots=True)
class Batch:
    # By seq. None for a message that was not read, as its author was paused.
    mentions: dict[int, set[str] | None] = field(default_factory=dict)
    # The mentions that may steer.
    named: set[steering.Named] = field(default_factory=set)
    untraced_ids: list[str] = field(default_factory=list)
    # Those that a limit on posts may count.
    countable_seqs: list[int] = field(default_factory=list)
    # Not if all its authors are paused, nor in a queue.
    is_for_subscribers: bool = False


class Waiting(NamedTuple):
    seq: int
    message_id: str
    author_id: str
    paused: bool
    # None if it can mention nobody.
    body: bytes | None
    # About how many messages may have caused it, until one has been picked.
    had_read: int | None
    may_be_limited: bool | None
    is_queue: bool


def await_post(conn: Connection, channel_id: str) -> None:
    """Until any expected post that is being stored has committed, or for 20 ms."""
    _SQL["AwaitPost"].run(conn, channel_id=channel_id)


def next_waiting(conn: Connection, channel_id: str, most: int) -> Sequence[Waiting]:
    """The candidates for the channel's next batch. It needs no lock."""
    rows = _SQL["NextWaiting"].rows(
        conn,
        channel_id=channel_id,
        most=most,
        bytes=_BATCH_BYTES,
        sign=SIGN.encode(),
        wide_sign=WIDE_SIGN.encode(),
    )
    return [Waiting(*row) for row in rows]


def read_mentions(waiting: Iterable[Waiting]) -> Batch:
    """As many of these as make one batch. It may take a second, so hold no lock meanwhile."""
    batch = Batch()
    parsed_bytes = mentions = read = 0
    for each in waiting:
        if parsed_bytes >= _BATCH_PARSED_BYTES or mentions >= _BATCH_MENTIONS:
            break
        message = Message.FromString(each.body) if each.body else None
        # Whom the original steered must be on record first.
        if message and message.edited_message_id and batch.mentions:
            break
        if each.had_read:
            if (read := read + min(each.had_read, 2 * causes.MOST_READ)) > _BATCH_READ_MESSAGES:
                break
            batch.untraced_ids.append(each.message_id)
        found = set()
        if message:
            found = mentions_in(block.text for block in message.blocks)
            if not message.is_job:
                batch.named.update((each.author_id, mention) for mention in found)
            parsed_bytes, mentions = parsed_bytes + message.ByteSize(), mentions + len(found)
        batch.mentions[each.seq] = None if each.paused else found
        batch.is_for_subscribers |= not (each.paused or each.is_queue)
        if each.may_be_limited and not each.paused:
            batch.countable_seqs.append(each.seq)
    return batch
