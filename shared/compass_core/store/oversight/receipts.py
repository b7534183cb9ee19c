"""Receipts, derived when asked for: delivery writes nothing for their sake for each recipient."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass.v1.comms_pb2 import Message
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import NO_ID, parse_id
from compass_core.rules.handles import RESERVED_HANDLES, unknown_handles
from compass_core.rules.paging import Paging, refuse_too_many
from compass_core.rules.receipts import JOB_STANDINGS, Routing, receipt
from compass_core.store.base import accounts
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)

_DEFAULT_PAGE = 1_000
_LARGEST_PAGE = 5_000
_NOT_ROUTED = 2**62
# Ids lead with the time, so this many characters bound a search to about a minute of posts.
_SHORTEST_BEGINNING = 8
_LAST_ID = NO_ID.replace("0", "f")


def get_receipts(
    conn: Connection, caller: Caller, request: pb.GetReceiptsRequest
) -> pb.GetReceiptsResponse:
    found = _SQL["Routing"].first(conn, message_id=whole_id(conn, caller, request.message_id))
    channel = channel_access.find(conn, caller, found.channel_id) if found else None
    if found is None or channel is None or not channel.participates:
        raise NotFound(
            "Message not found, or you are not a participant of its channel. "
            "Take its id from the history."
        )
    # An agent that an edit steered was sent a copy, whose receipt stands for the message.
    copies = [_SQL["Routing"].one(conn, message_id=each) for each in sorted(found.copy_ids)]
    sent = [found, *(copy for copy in copies if copy.position)]
    response = pb.GetReceiptsResponse(
        message_id=found.id,
        unresolved_mentions=sent[-1].unresolved,
        hops=found.hops,
        paused=found.hold in ("over_budget", "storm", "author_paused", "over_limit"),
        cause_message_id=found.cause_id,
        root_message_id=found.root_id,
        job=found.job_state and f"It is a job, which {JOB_STANDINGS[found.job_state]}.",
    )

    if typed := request.agent_handle:
        named = accounts.look_up(conn, caller, [typed], agents_only=True)
        if typed not in named:
            raise unknown_handles([typed], "agent")
        agent_id = named[typed].id
        its = next((each for each in sent if agent_id in (each.steered or ())), found)
        row = _SQL["ReceiptOfAgent"].one(conn, agent_id=agent_id, **_about(its))
        response.receipts.append(receipt(_routing(conn, its), row, participates=row.participates))
        return response

    size = min(request.page_size or _DEFAULT_PAGE, _LARGEST_PAGE)
    paging = Paging("receipts", size, request.page_token)
    by_agent = {
        row.id: (routing, row)
        for each in sent
        if not each.is_copy or each.steered
        for routing in [_routing(conn, each)]
        for row in _SQL["ReceiptsOfRecipients"].rows(
            conn,
            author_id=each.author_id,
            steered=id_array(filter(None, [*routing.steered, routing.addressee_id])),
            only_named=each.is_copy or each.is_queue,
            after=paging.after_id(),
            most=paging.most_rows,
            **_about(each),
        )
    }
    page = paging.page(
        sorted(by_agent), str, lambda each: receipt(*by_agent[each], participates=True)
    )
    response.receipts.extend(page.items)
    response.next_page_token = page.next_token
    return response


def _routing(conn: Connection, row: AnyRow) -> Routing:
    steered, addressee_id = frozenset(row.steered or ()), row.worker_id
    if (message := Message.FromString(row.body or b"")).is_answer:
        addressee_id = _SQL["Requester"].value(conn, id=message.reply_to_message_id or NO_ID)
    position = row.position or _NOT_ROUTED
    return Routing(
        row.author_id, row.hold, position, steered, row.is_queue, addressee_id, row.job_state
    )


def _about(row: AnyRow) -> dict[str, object]:
    position = row.position or _NOT_ROUTED
    return {"message_id": row.id, "channel_id": row.channel_id, "position": position}


def list_resolved_mentions(
    conn: Connection, caller: Caller, message_ids: Sequence[str]
) -> list[pb.ResolvedMentions]:
    refuse_too_many(message_ids, "messages")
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


def whole_id(conn: Connection, caller: Caller, typed: str) -> str:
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
