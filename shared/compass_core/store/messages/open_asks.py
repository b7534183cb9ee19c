"""Listing the asks that wait for an answer."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.rules.paging import Page, Paging
from compass_core.store.channels import channel_access
from compass_core.store.messages import messages

_SQL = load_queries(__file__)


def list_asks(
    conn: Connection, caller: Caller, request: comms_pb2.ListAsksRequest
) -> Page[comms_pb2.Message]:
    bounds = messages.page_bounds(request.page_size)
    paging = Paging("asks", bounds["most"], request.page_token)
    channel_id = None
    if request.channel_id:
        channel_id = channel_access.require_sight(conn, caller, request.channel_id).id
    ids = _SQL["MessagesWithOpenAsks"].column(
        conn,
        caller_id=caller.id,
        channel_id=channel_id,
        after=paging.after_id(),
        most=paging.most_rows,
    )
    rows = _SQL["AskMessagesThatFit"].rows(
        conn, ids=id_array(ids[: paging.size]), most_bytes=bounds["most_bytes"]
    )
    token = paging.token_after(rows[-1].id) if len(rows) < len(ids) else ""
    found = map(messages.to_message, rows)
    return Page([message for message in found if _may_answer(caller, message)], token)


def _may_answer(caller: Caller, message: comms_pb2.Message) -> bool:
    asks = (block.ask for block in message.blocks if block.HasField("ask"))
    return any(not ask.answered and (caller.is_person or not ask.human_approval) for ask in asks)
