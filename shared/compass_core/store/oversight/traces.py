"""The tree of what a message caused."""

from collections import defaultdict

from sqlalchemy import Connection

from compass.v1 import review_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.store.agents import overseen
from compass_core.store.budgets import usage
from compass_core.store.messages import messages, previews
from compass_core.store.oversight import receipts

_SQL = load_queries(__file__)

_MOST_NODES = 1_000
_MOST_SPENDERS = 5_000


def get_trace(conn: Connection, caller: Caller, message_id: str) -> pb.GetTraceResponse:
    root_id = messages.get_message(conn, caller, receipts.whole_id(conn, caller, message_id)).id
    rows = _SQL["Effects"].rows(conn, id=root_id, caller_id=caller.id, most=_MOST_NODES + 1)
    children = defaultdict[str | None, list[AnyRow]](list)
    for row in sorted(rows[:_MOST_NODES], key=lambda row: row.id, reverse=True):
        children[row.parent_id].append(row)
    shown = previews.load(conn, (row.id for row in rows[:_MOST_NODES] if row.is_readable))

    response, nodes = pb.GetTraceResponse(truncated=len(rows) > _MOST_NODES), {}
    waiting = [(row, "") for row in children.pop(None)]
    while waiting:
        row, parent_id = waiting.pop()
        if row.id in shown and row.id not in nodes:
            node = response.nodes.add(message=shown[row.id], parent_message_id=parent_id)
            if row.began_at_ms and parent_id == row.parent_id:
                _set_times(node, shown[parent_id].at_unix_ms, int(row.began_at_ms))
            nodes[parent_id := row.id] = node
        waiting += ((child, parent_id) for child in children.pop(row.id, ()))

    for row in _SQL["Spenders"].rows(
        conn,
        **overseen.whose(caller),
        ids=id_array(nodes),
        root_ids=id_array([caller.id] * caller.is_agent),
        most=_MOST_SPENDERS,
    ):
        if row.message_id:
            nodes[row.message_id].spenders.add(agent_name=row.name, usage=usage.to_usage(row))
        else:
            response.usage.CopyFrom(usage.to_usage(row))
    return response


def _set_times(node: pb.TraceNode, caused_at_ms: int, began_at_ms: int) -> None:
    # A steer comes in the middle of a turn, and so does not wait for one.
    started_at_ms = max(caused_at_ms, began_at_ms)
    node.waited_ms = started_at_ms - caused_at_ms
    node.worked_ms = max(node.message.at_unix_ms - started_at_ms, 0)
