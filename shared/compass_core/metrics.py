"""What routing and the delivery queries report, in whichever service runs them."""

from prometheus_client import Counter, Histogram

from compass_core.telemetry import LATENCY_BUCKETS

QUERY_SECONDS = Histogram(
    "compass_delivery_query_seconds",
    "Time in each of the five delivery queries.",
    ["query"],
    buckets=LATENCY_BUCKETS,
)
ROUTED = Counter("compass_routed_messages", "Messages given their position.")
ROUTE_FAILURES = Counter(
    "compass_route_failures", "Times a message failed alone and was set aside."
)
FANOUT_SIZE = Histogram(
    "compass_fanout_agents",
    "Agents concerned by one routed batch.",
    buckets=(0, 1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000),
)
