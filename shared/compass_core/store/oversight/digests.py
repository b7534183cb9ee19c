"""What agents have done lately, and what waits for a person."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2, identity_pb2, task_pb2
from compass.v1 import review_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import load_queries
from compass_core.rules.since import first_id_since
from compass_core.settings import Settings
from compass_core.store.agents import overseen
from compass_core.store.budgets import limits, usage
from compass_core.store.messages import open_asks, previews
from compass_core.store.tasks import task_reads

_SQL = load_queries(__file__)

_MOST_AGENTS = 1_000
_MOST_WAITING = 20
_OPEN_TASKS = task_pb2.ListTasksRequest(
    assigned_to_me=True,
    statuses=[
        task_pb2.TASK_STATUS_TODO,
        task_pb2.TASK_STATUS_IN_PROGRESS,
        task_pb2.TASK_STATUS_BLOCKED,
    ],
    page_size=_MOST_WAITING,
)


def get_digest(
    conn: Connection, caller: Caller, since_unix_ms: int, settings: Settings
) -> pb.GetDigestResponse:
    asks = open_asks.list_asks(conn, caller, comms_pb2.ListAsksRequest(page_size=_MOST_WAITING))
    ask_ids = [each.id for each in asks.items if each.author_account_id != caller.id]
    tasks = task_reads.list_tasks(conn, caller, _OPEN_TASKS, settings)
    digest = pb.GetDigestResponse(
        usage=usage.get_usage(conn, caller, since_unix_ms).total,
        open_asks=previews.load(conn, ask_ids).values(),
        more_asks=bool(asks.next_token),
        reached_limits=[each for each in limits.list_limits(conn, caller) if each.reached],
        tasks=tasks.tasks,
        more_tasks=bool(tasks.next_page_token),
    )
    for row in _SQL["AgentDigests"].rows(
        conn,
        **overseen.whose(caller),
        root_ids="{}",
        first_id=first_id_since(since_unix_ms),
        most=_MOST_AGENTS,
    ):
        digest.agents.add(
            agent_account_id=row.id,
            agent_name=row.name,
            posts=row.posts,
            changes=row.changes,
            refused_calls=row.refused,
            failed_calls=row.failed,
            usage=usage.to_usage(row),
            parked=row.parked,
            failed_turns_in_a_row=row.failures,
            held_posts=row.held,
            paused=row.paused,
        )
    if caller.level is Level.ADMIN:
        rows = _SQL["UnapprovedAllowances"].rows(conn, most=_MOST_WAITING)
        digest.allowances.extend(identity_pb2.SpawnAllowance(**row._asdict()) for row in rows)
    return digest
