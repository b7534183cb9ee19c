"""Receipts, derived when asked for: delivery writes nothing for their sake for each recipient."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import NO_ID, parse_id
from compass_core.rules.handles import RESERVED_HANDLES, unknown_handles
from compass_core.rules.paging import Paging
from compass_core.rules.receipts import Routing, receipt
from compass_core.store.base import accounts
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)

_DEFAULT_PAGE = 1_000
_LARGEST_PAGE = 5_000
_MOST_MESSAGES = 1_000
_NOT_ROUTED = 2**62
# Ids lead with the time, so this many characters bound a search to about a minute of posts.
_SHORTEST_BEGINNING = 8
_LAST_ID = NO_ID.replace("0", "f")


def get_receipts(
    conn: Connection, caller: Caller, request: pb.GetReceiptsRequest
) -> pb.GetReceiptsResponse:
    found = _SQL["Routing"].first(conn, message_id=_whole_id(conn, caller, request.message_id))
    channel = channel_access.find(conn, caller, found.channel_id) if found else None
    if found is None or channel is None or not channel.participates:
        raise NotFound(
            "Message not found, or you are not a participant of its channel. "
            "Take its id from the history."
        )
    message = Routing(
        found.author_id, found.hold, found.position or _NOT_ROUTED, frozenset(found.steered or ())
    )
    about = {"message_id": found.id, "channel_id": channel.id, "position": message.position}
    response = pb.GetReceiptsResponse(
        message_id=found.id,
        unresolved_mentions=found.unresolved,
        hops=found.hops,
        paused=found.hold in ("over_budget", "storm", "author_paused"),
        cause_message_id=found.cause_id,
        root_message_id=found.root_id,
    )

    if typed := request.agent_handle:
        named = accounts.look_up(conn, caller, [typed], agents_only=True)
        if typed not in named:
            raise unknown_handles([typed], "agent")
        row = _SQL["ReceiptOfAgent"].one(conn, agent_id=named[typed].id, **about)
        response.receipts.append(receipt(message, row, participates=row.participates))
        return response

    size = min(request.page_size or _DEFAULT_PAGE, _LARGEST_PAGE)
    paging = Paging("receipts", size, request.page_token)
    rows = _SQL["ReceiptsOfRecipients"].rows(
        conn,
        author_id=message.author_id,
        steered=id_array(message.steered),
        after=paging.after_id(),
        most=paging.most_rows,
        **about,
    )
    page = paging.page(
        rows, lambda row: row.id, lambda row: receipt(message, row, participates=True)
    )
    response.receipts.extend(page.items)
    response.next_page_token = page.next_token
    return response


def list_resolved_mentions(
    conn: Connection, caller: Caller, message_ids: Sequence[str]
) -> list[pb.ResolvedMentions]:
    if len(message_ids) > _MOST_MESSAGES:
        raise InvalidArgument(
            f"The request names {len(message_ids)} messages; the limit is {_MOST_MESSAGES}. "
            "Send them in parts."
        )
    rows = _SQL["ResolvedMentions"].rows(
        conn,
        caller_id=caller.id,
        message_ids=id_array(map(parse_id, message_ids)),
        group_names=sorted(RESERVED_HANDLES),
    )
    return [
        pb.ResolvedMentions(message_id=row.message_id, names=row.names, pending=row.pending)
        for row in rows
    ]


def _whole_id(conn: Connection, caller: Caller, typed: str) -> str:
    beginning = typed.strip()
    if not _SHORTEST_BEGINNING <= len(beginning) < len(NO_ID):
        return parse_id(beginning)
    first, last = (parse_id(beginning + end[len(beginning) :]) for end in (NO_ID, _LAST_ID))
    ids = _SQL["ReadableMessagesBetween"].column(conn, caller_id=caller.id, first=first, last=last)
    if len(ids) > 1:
        raise InvalidArgument(
            f"More than one message has an id that begins with {beginning}, such as {ids[0]} and "
            f"{ids[1]}. Ids begin with the time, so give the whole id."
        )
    return str(ids[0]) if ids else NO_ID
