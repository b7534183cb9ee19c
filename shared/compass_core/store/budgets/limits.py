"""Setting and listing limits. `base/spending.py` counts against them."""

import time
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import Connection

from compass.rates import KIND_NAMES, KINDS
from compass.v1 import budgets_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import InvalidArgument
from compass_core.ids import first_id_at
from compass_core.store.agents import overseen
from compass_core.store.base import access, spending

_SQL = load_queries(__file__)

_LARGEST = 10**15
_LONGEST_DAYS = 366
_MOST_LISTED = 1_000


def set_limits(
    conn: Connection, caller: Caller, request: pb.SetLimitsRequest
) -> tuple[list[pb.Limit], list[str]]:
    """Returns the limits that now bind the agent, and its subtree."""
    kinds = [*request.clear, *(rate.kind for rate in request.rates)]
    if not KIND_NAMES.keys() >= set(kinds) or len(set(kinds)) < len(kinds):
        raise InvalidArgument("Name each kind of limit at most once: posts, turns, tokens or cost.")
    amounts = [_checked_amount(rate) for rate in request.rates]
    agent = overseen.one(conn, caller, request.agent_handle, "limit")
    if request.rates:
        access.refuse_while_upgrading(conn)
    _SQL["LockLimitsOn"].run(conn, id=agent.id)
    _SQL["ClearLimits"].run(conn, id=agent.id, kinds=[KIND_NAMES[each] for each in request.clear])
    for rate, amount in zip(request.rates, amounts, strict=True):
        _SQL["SetLimit"].run(
            conn,
            id=agent.id,
            kind=KIND_NAMES[rate.kind],
            amount=amount,
            period=timedelta(seconds=rate.period_seconds),
            first_id=first_id_at(time.time() - rate.period_seconds),
        )
    spending.note_thresholds(conn, [(agent.id, KIND_NAMES[rate.kind]) for rate in request.rates])
    if pb.LIMIT_KIND_POSTS in request.clear:
        spending.release_all_held_by(conn, agent.id)
    return _binding(conn, agent.id), spending.recheck_subtrees(conn, [agent.id])


def _checked_amount(rate: pb.Rate) -> Decimal:
    kind = KIND_NAMES[rate.kind]
    if not 0 < rate.amount <= _LARGEST or not (amount := round(Decimal(rate.amount), 9)):
        raise InvalidArgument(
            f"The limit on {kind} is {rate.amount:g}. Give over 0 and at most {_LARGEST:,}. "
            "To allow nothing, stop the agent."
        )
    if kind != "cost" and amount % 1:
        raise InvalidArgument(f"The limit on {kind} is {rate.amount:g}. Give a whole number.")
    if not 0 < rate.period_seconds <= _LONGEST_DAYS * 86_400:
        raise InvalidArgument(
            f"A limit's period is from a second to {_LONGEST_DAYS} days. Change it."
        )
    return amount


def list_limits(conn: Connection, caller: Caller, agent_handle: str = "") -> list[pb.Limit]:
    if agent_handle:
        return _binding(conn, overseen.watched(conn, caller, agent_handle).id)
    rows = _SQL["LimitsOfWorkspace"].rows(conn, **overseen.whose(caller), most=_MOST_LISTED)
    return list(map(_to_limit, rows))


def _binding(conn: Connection, agent_id: str) -> list[pb.Limit]:
    return list(map(_to_limit, _SQL["LimitsOverAgent"].rows(conn, id=agent_id)))


def _to_limit(row: AnyRow) -> pb.Limit:
    return pb.Limit(
        agent_account_id=row.agent_id,
        agent_name=row.name,
        rate=pb.Rate(kind=KINDS[row.kind], amount=row.amount, period_seconds=row.period_seconds),
        used=row.used,
        period_ends_at_unix_ms=row.ends_at_unix_ms,
        reached=row.is_reached,
    )
