"""Messages that one agent cannot handle, put aside so that the rest of its inbox flows."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass.v1.review_pb2 import MessagePreview
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import NO_ID
from compass_core.rules.names import check_label
from compass_core.rules.paging import Page, Paging, bad_token, id_in_token
from compass_core.store.base import accounts, due_notices
from compass_core.store.messages import previews
from compass_core.store.turns import turns
from compass_core.store.work import job_reviews

_SQL = load_queries(__file__)

_LARGEST_PAGE = 100
_AFTER_EVERY_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff"


def reject(conn: Connection, agent_id: str, message_ids: Collection[str], reason: str) -> None:
    check_label(reason, "reason")
    if _SQL["Reject"].run(conn, agent_id=agent_id, ids=id_array(message_ids), reason=reason):
        due_notices.note(conn, "parked", [agent_id])
        job_reviews.review(conn, [agent_id])
        settle_parked(conn, len(message_ids), agent_id)


def settle_parked(conn: Connection, most: int, agent_id: str | None = None) -> int:
    """Make their own rows the only record of parked messages, so that no ack pays for them."""
    return int(_SQL["SettleParked"].value(conn, most=most, agent_id=agent_id))


def count_parked(conn: Connection, agent_id: str) -> int:
    return int(_SQL["CountParked"].value(conn, agent_id=agent_id))


def list_parked(
    conn: Connection, caller: Caller, request: pb.ListParkedRequest
) -> Page[pb.ParkedMessage]:
    size = min(request.page_size or _LARGEST_PAGE, _LARGEST_PAGE)
    paging = Paging("parked", size, request.page_token)
    only = accounts.own_agent_id(conn, caller, request.agent_handle)
    agent_id, channel_id, position = _place_in(paging.after() or f"{only or NO_ID}/{NO_ID}/0")
    rows = _SQL["ParkedMessages"].rows(
        conn,
        caller_id=caller.id,
        agent_id=agent_id,
        channel_id=channel_id,
        position=position,
        last_agent_id=only or _AFTER_EVERY_ID,
        most=paging.most_rows,
    )
    readable = previews.load(conn, {row.message_id for row in rows if row.is_readable})
    return paging.page(
        rows,
        lambda row: f"{row.agent_id}/{row.channel_id}/{row.position}",
        lambda row: _to_parked(row, readable.get(row.message_id, MessagePreview())),
    )


def release(
    conn: Connection, caller: Caller, typed: str, message_ids: Collection[str], *, discard: bool
) -> str:
    """Retry or discard all of these parked messages, or none. Returns the agent's id."""
    agent = accounts.resolve_own_agents(conn, caller, [typed])[typed]
    if not message_ids:
        raise InvalidArgument("The request names no message. List the parked ones for their ids.")
    released = _SQL["ReleaseParked"].run(
        conn, agent_id=agent.id, ids=id_array(message_ids), discard=discard
    )
    if released < len(message_ids):
        raise NotFound(
            f"Not all of those are parked for {agent.handle}, so nothing was changed. "
            "List its parked messages for their ids."
        )
    job_reviews.review(conn, [agent.id])
    if discard:
        turns.apply(
            conn, [turns.Operation(turns.Step.ACK, {agent.id: NO_ID}, frozenset(message_ids))]
        )
    return agent.id


def _place_in(key: str) -> tuple[str, str, int]:
    try:
        agent_id, channel_id, position = key.split("/")
        return id_in_token(agent_id), id_in_token(channel_id), min(abs(int(position)), 2**62)
    except ValueError:
        raise bad_token() from None


def _to_parked(row: AnyRow, message: MessagePreview) -> pb.ParkedMessage:
    return pb.ParkedMessage(
        agent_account_id=row.agent_id,
        agent_handle=row.agent_handle,
        message_id=row.message_id,
        channel_id=row.channel_id,
        preview=message.text,
        author_name=message.author_name,
        attempts=row.attempts,
        rejected=row.reason is not None and not row.cancelled,
        cancelled=row.cancelled,
        reason=row.error if row.reason is None else row.reason,
        parked_at_unix_ms=int(row.parked_at.timestamp() * 1000),
    )
