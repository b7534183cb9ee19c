"""How agents are doing, worked out when it is asked for."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import id_array, load_queries
from compass_core.ids import parse_id
from compass_core.rules.paging import Page, Paging, refuse_too_many
from compass_core.rules.standing import status

_SQL = load_queries(__file__)


def list_statuses(
    conn: Connection, caller: Caller, agent_account_ids: Sequence[str], paging: Paging
) -> Page[pb.AgentStatus]:
    refuse_too_many(agent_account_ids, "agents")
    rows = _SQL["AgentStatuses"].rows(
        conn,
        caller_id=caller.id,
        is_admin=caller.level is Level.ADMIN,
        ids=id_array({parse_id(each) for each in agent_account_ids}),
        after=paging.after_id(),
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: row.id, status)
