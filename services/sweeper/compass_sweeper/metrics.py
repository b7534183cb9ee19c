"""What the sweeper's duties report to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

from compass_core.observe.telemetry import LATENCY_BUCKETS

HANDLED = Counter("compass_sweeper_handled", "Items that a duty found to do.", ["duty"])
FAILURES = Counter("compass_sweeper_failures", "Runs of a duty that failed.", ["duty"])
DUTY_SECONDS = Histogram(
    "compass_sweeper_duty_seconds", "Time to run a duty.", ["duty"], buckets=LATENCY_BUCKETS
)
LAST_SUCCESS = Gauge(
    "compass_sweeper_last_success_timestamp_seconds", "When a duty last finished.", ["duty"]
)
