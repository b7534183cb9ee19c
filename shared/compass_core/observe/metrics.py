"""What the delivery queries report, in whichever service runs them."""

from prometheus_client import Histogram

from compass_core.observe.telemetry import LATENCY_BUCKETS

QUERY_SECONDS = Histogram(
    "compass_delivery_query_seconds",
    "Time in each of the five delivery queries.",
    ["query"],
    buckets=LATENCY_BUCKETS,
)
