"""What agents say that their models cost."""

import time
from datetime import timedelta
from decimal import Decimal
from itertools import groupby

from sqlalchemy import Connection

from compass.v1 import budgets_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.ids import new_id, parse_id
from compass_core.rules.names import check_label
from compass_core.rules.since import first_id_since
from compass_core.store.agents import agents, overseen
from compass_core.store.base import spending

_SQL = load_queries(__file__)

_MOST_TOKENS = 10**12
_MOST_DOLLARS = 10**9
_MOST_LISTED = 1_000
_MOST_STEPS = 1_000
_MOST_SERIES = 7


def report_usage(conn: Connection, caller: Caller, request: pb.ReportUsageRequest) -> None:
    check_label(request.model, "model's name")
    check_label(request.client_request_id, "client_request_id")
    if not 0 <= request.cost_usd <= _MOST_DOLLARS:
        raise InvalidArgument(
            f"A cost of {request.cost_usd} is not from 0 to {_MOST_DOLLARS:,} dollars. Check it."
        )
    if (tokens := request.input_tokens + request.output_tokens) > _MOST_TOKENS:
        raise InvalidArgument(f"A report has at most {_MOST_TOKENS:,} tokens. Check the counts.")
    # Not a float, so that ten reports of 0.1 come to a limit of 1.
    cost = round(Decimal(request.cost_usd), 12)
    if _SQL["RecordUsage"].run(
        conn,
        id=new_id(),
        caller_id=caller.id,
        request_id=request.client_request_id,
        lineage=id_array(agents.lineage(conn, caller.id)),
        message_id=parse_id(request.message_id),
        model=request.model.strip(),
        input_tokens=request.input_tokens,
        output_tokens=request.output_tokens,
        cost_usd=cost,
    ):
        spending.charge(conn, [caller.id], {"tokens": tokens, "cost": cost})


def get_usage(
    conn: Connection,
    caller: Caller,
    since_unix_ms: int,
    agent_handle: str = "",
    step_seconds: int = 0,
) -> pb.GetUsageResponse:
    root_id = overseen.watched(conn, caller, agent_handle).id if agent_handle else None
    root_ids = [each for each in (root_id, caller.id if caller.is_agent else None) if each]
    scope = overseen.whose(caller) | {
        "first_id": first_id_since(since_unix_ms),
        "root_ids": id_array(root_ids),
    }
    rows = _SQL["UsageSums"].rows(conn, **scope, most=_MOST_LISTED)
    own = {row.agent_id: to_usage(row) for row in rows if row.part == "own"}
    response = pb.GetUsageResponse()
    for row in rows:
        if row.part == "total":
            response.total.CopyFrom(to_usage(row))
        elif row.part == "model":
            response.models.add(model=row.model, usage=to_usage(row))
        elif row.part == "subtree":
            response.agents.add(
                agent_account_id=row.agent_id,
                agent_name=row.name,
                own=own.get(row.agent_id, pb.Usage()),
                subtree=to_usage(row),
            )
    if step_seconds:
        top_id = next(iter(root_ids), None)
        response.series.extend(_series(conn, scope, top_id, since_unix_ms, step_seconds))
    return response


def _series(
    conn: Connection, scope: dict[str, object], top_id: str | None, since_ms: int, step_seconds: int
) -> list[pb.UsageSeries]:
    if time.time() - since_ms / 1_000 > _MOST_STEPS * step_seconds:
        raise InvalidArgument(
            f"That is more than {_MOST_STEPS:,} steps. Give a later start, or a longer step."
        )
    rows = _SQL["UsageOverTime"].rows(
        conn,
        **scope,
        top_id=top_id,
        since_ms=since_ms,
        step_ms=step_seconds * 1_000,
        most=_MOST_SERIES,
    )
    return [
        pb.UsageSeries(
            agent_account_id=agent_id,
            agent_name=name,
            points=[pb.UsagePoint(at_unix_ms=row.at_ms, usage=to_usage(row)) for row in points],
        )
        for (agent_id, name), points in groupby(rows, lambda row: (row.id, row.name))
    ]


def to_usage(row: AnyRow) -> pb.Usage:
    return pb.Usage(
        reports=row.reports,
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        cost_usd=row.cost_usd,
    )


def workspaces_to_prune(conn: Connection, age: timedelta) -> list[str]:
    return _SQL["WorkspacesWithOldUsage"].column(conn, age=age)


def prune(conn: Connection, age: timedelta, most: int) -> int:
    return _SQL["PruneUsage"].run(conn, age=age, most=most)
