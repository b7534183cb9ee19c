"""How one workspace's mail is doing. An `owner_id` narrows it to that person's agents."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.store.oversight import gauges

_SQL = load_queries(__file__)

# The seconds that a bucket of a histogram lies above, and those that it goes up to.
Bucket = tuple[float, float]

_MOST_MINUTES = 24 * 60
_POINTS = 60
_MOST_NAMED = 20
_BEFORE_EVERY_ID = "00000000-0000-0000-0000-000000000000"


def record_latency(conn: Connection, histogram: Mapping[Bucket, int]) -> None:
    """Add hand-overs to this minute, and drop the minutes that nobody can ask for any more."""
    _SQL["RecordLatency"].run(
        conn,
        above=[float(above) for above, _ in histogram],
        up_to=[float(up_to) for _, up_to in histogram],
        hand_overs=list(histogram.values()),
        kept=timedelta(minutes=_MOST_MINUTES),
    )


def latency(conn: Connection, minutes: int) -> pb.FanoutLatency:
    if minutes > _MOST_MINUTES:
        raise InvalidArgument(
            f"Latency is kept for a day. Ask for at most {_MOST_MINUTES:,} minutes."
        )
    steps_of = -(-minutes // _POINTS)
    step = steps_of * 60
    last = int(datetime.now(UTC).timestamp()) // step * step
    starts = range(last - (minutes // steps_of - 1) * step, last + 1, step)
    histograms: dict[int, dict[Bucket, int]] = defaultdict(dict)
    whole: Counter[Bucket] = Counter()
    for row in _SQL["LatencySince"].rows(
        conn, since=datetime.fromtimestamp(starts[0], UTC), step=timedelta(seconds=step)
    ):
        histograms[row.at][row.above, row.up_to] = row.hand_overs
        whole[row.above, row.up_to] += row.hand_overs
    return pb.FanoutLatency(
        overall=_point(starts[0], whole), points=[_point(at, histograms[at]) for at in starts]
    )


def _point(at: int, histogram: Mapping[Bucket, int]) -> pb.LatencyPoint:
    point = pb.LatencyPoint(at_unix_ms=at * 1_000)
    if histogram:
        point.p50_seconds = _quantile(histogram, 0.5)
        point.p99_seconds = _quantile(histogram, 0.99)
    return point


def _quantile(histogram: Mapping[Bucket, int], share: float) -> float:
    """As Prometheus estimates it: evenly within a bucket, and never past the last bound."""
    rank = share * sum(histogram.values())
    for (above, up_to), count in sorted(histogram.items()):
        if rank <= count and up_to != float("inf"):
            return above + (up_to - above) * rank / count
        rank -= count
    return above


def add_backlog(
    conn: Connection, backlog: pb.Backlog, owner_id: str | None, after: str, most: int
) -> tuple[pb.Backlog, str]:
    """`backlog` with that of the next `most` agents added, and where to go on: empty at the end."""
    if owner_id:
        agents = _SQL["AgentsOfOwner"].rows(conn, owner_id=owner_id, after=after, most=most)
    else:
        agents = _SQL["AgentsOfWorkspace"].rows(conn, after=after or _BEFORE_EVERY_ID, most=most)
    rows = _SQL["AgentsBehind"].rows(
        conn, agent_ids=id_array(agent.id for agent in agents), most=_MOST_NAMED
    )
    if rows:
        behind = [*backlog.longest_waiting, *map(_to_behind, rows)]
        behind.sort(key=lambda each: (each.oldest_at_unix_ms, -each.messages, each.agent.handle))
        backlog = pb.Backlog(
            messages=backlog.messages + rows[0].all_messages,
            agents=backlog.agents + rows[0].all_agents,
            longest_waiting=behind[:_MOST_NAMED],
        )
    return backlog, agents[-1].sort_key if len(agents) == most else ""


def without_backlog(
    conn: Connection, owner_id: str | None, minutes: int
) -> pb.GetFleetHealthResponse:
    """The parts that do not cost a visit to every agent."""
    paused = _SQL["PausedAgents"].rows(conn, owner_id=owner_id, most=_MOST_NAMED)
    unrouted = _SQL["Unrouted"].one(conn, owner_id=owner_id)
    stalls = gauges.stalls(conn)
    return pb.GetFleetHealthResponse(
        latency=latency(conn, minutes),
        unrouted_posts=unrouted.posts,
        oldest_unrouted_at_unix_ms=unrouted.oldest_at_unix_ms,
        paused_agent_count=paused[0].all_agents if paused else 0,
        paused_agents=map(_to_agent, paused),
        stalls=pb.Stalls(
            hand_over_seconds=stalls.hand_over,
            leases_seconds=stalls.leases,
            events_seconds=stalls.events,
            routing_seconds=_SQL["LongestUnrouted"].value(conn),
        ),
    )


def _to_agent(row: AnyRow) -> pb.FleetAgent:
    return pb.FleetAgent(
        account_id=row.id,
        handle=row.handle,
        owner_handle=row.owner_handle,
        paused=row.paused,
        paused_by_operator=row.paused_by_operator,
    )


def _to_behind(row: AnyRow) -> pb.AgentBacklog:
    return pb.AgentBacklog(
        agent=_to_agent(row),
        messages=row.messages,
        oldest_at_unix_ms=row.oldest_at_unix_ms,
        online=row.online,
    )
