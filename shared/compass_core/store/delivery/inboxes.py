"""What agents are owed, read from their cursors and steers: the ascent."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.mail import positions
from compass_core.mail.records import (
    MOST_RANGES,
    Cancellation,
    ChannelMail,
    Inbox,
    LogPosition,
    Owed,
    Retry,
)
from compass_core.observe import metrics

_SQL = load_queries(__file__)

# Pairs of an agent and a channel, in one load.
_MOST_LANES = 20_000

# An agent's id, a channel's id, and how far steers and delivers were offered there.
OfferMark = tuple[str, str, int, int]


def load_inboxes(
    conn: Connection, agent_ids: Sequence[str], with_pins: Collection[str] = ()
) -> tuple[int, list[Inbox]]:
    """The agents' inboxes, and an access version no later than the moment they were read.

    Where they follow very many channels, it returns only some. Ask again for the others.
    """
    states = _SQL["DeliveryStates"].rows(conn, agent_ids=id_array(agent_ids))
    lanes = list(accumulate(row.followed for row in states))
    states = states[: 1 + bisect_left(lanes, _MOST_LANES)]
    inboxes = {
        row.agent_id: Inbox(
            row.agent_id,
            row.epoch,
            row.turn_id,
            row.open,
            row.backoff,
            [],
            [],
            row.paused,
            0,
            row.failures,
            counts_turns=row.counts_turns,
            heeded_ids=row.heeded_ids,
            cancellation=row.cancellation and Cancellation(*row.cancellation),
        )
        for row in states
    }
    # Agents in one channel mostly stand at the same place, and then share one value.
    owed = lru_cache(maxsize=None)(_owed)
    rows = undelivered_messages(conn, inboxes)
    with_pins = set(with_pins)
    pins = _pins(conn, {row.channel_id for row in rows if row.swept and row.agent_id in with_pins})
    for row in rows:
        inbox = inboxes[row.agent_id]
        shows_pins = row.swept and row.agent_id in with_pins
        inbox.channels.append(
            ChannelMail(
                row.channel_id,
                row.head,
                owed(row.steers, row.steers_through),
                owed(row.delivers, row.delivers_through),
                owed(pins.get(row.channel_id, "{}") if shows_pins else "{}", 0),
            )
        )
        if row.is_queue and row.swept:
            inbox.queue_ids += (row.channel_id,)
        if row.retries:
            inbox.retries += (
                Retry(LogPosition(row.channel_id, position), *rest)
                for position, *rest, _ in row.retries
            )
            inbox.retries.sort(key=lambda each: (each.wait_seconds, each.location))
            inbox.unlisted_retries += row.retries[0][-1] - len(row.retries)
    return states[0].access_version, list(inboxes.values())


@metrics.QUERY_SECONDS.labels("UndeliveredMessages").time()
def undelivered_messages(conn: Connection, agent_ids: Iterable[str]) -> Sequence[AnyRow]:
    return _SQL["UndeliveredMessages"].rows(conn, agent_ids=id_array(agent_ids))


def agents_with_mail_due(conn: Connection, agent_ids: Iterable[str]) -> list[str]:
    return _SQL["AgentsWithMailDue"].column(conn, agent_ids=id_array(agent_ids))


def _pins(conn: Connection, channel_ids: Collection[str]) -> dict[str, str]:
    if not channel_ids:
        return {}
    rows = _SQL["PinnedPositions"].rows(conn, channel_ids=id_array(channel_ids))
    return {row.channel_id: row.positions for row in rows}


def _owed(multirange: str, offered_through: int) -> Owed:
    ranges = positions.parse(multirange)
    return Owed(ranges[:MOST_RANGES], positions.count(ranges[MOST_RANGES:]), offered_through)


def record_offers(conn: Connection, marks: Sequence[OfferMark]) -> None:
    columns = "agent_id", "channel_id", "steers", "delivers"
    rows = [dict(zip(columns, mark, strict=True)) for mark in marks]
    _SQL["RecordOffers"].run(conn, marks=json_rows(rows))
