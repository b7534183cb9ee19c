"""What routing reports, in a worker or in the sweeper."""

from prometheus_client import Counter, Histogram

from compass_core.mail import positions
from compass_core.mail.announcements import Routed
from compass_core.observe.telemetry import LATENCY_BUCKETS, STAGE_HELP, STAGE_SECONDS

ROUTED = Counter("compass_routed_messages", "Messages given their position.")
ROUTE_FAILURES = Counter(
    "compass_route_failures", "Times a message failed alone and was set aside."
)
BATCH_SPLITS = Counter("compass_route_splits", "Times a batch failed and was halved.")
_FANOUT_SIZE = Histogram(
    "compass_fanout_agents",
    "Agents concerned by one routed batch.",
    buckets=(0, 1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000),
)
_STAGES = Histogram(STAGE_SECONDS, STAGE_HELP, ["stage", "kind"], buckets=LATENCY_BUCKETS)
_STEER, _DELIVER = (
    (_STAGES.labels("queue", kind), _STAGES.labels("route", kind)) for kind in ("steer", "deliver")
)


def count_batch(routed: Routed, started_at: float, committed_at: float) -> None:
    ROUTED.inc(len(routed.messages))
    _FANOUT_SIZE.observe(sum(len(each.agent_ids) for each in routed.audiences))
    steering = {each.steers for each in routed.audiences}
    steers = {position for some in steering for position in positions.each(some)}
    for message in routed.messages:
        queue, route = _STEER if message.location.position in steers else _DELIVER
        # It may have been posted after its router started.
        taken_at = max(started_at, message.queued_at)
        queue.observe(taken_at - message.queued_at)
        route.observe(max(0, committed_at - taken_at))
