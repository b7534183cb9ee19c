"""What a worker reports to Prometheus, besides routing and the delivery queries."""

from prometheus_client import Counter, Histogram

from compass_core.observe.telemetry import LATENCY_BUCKETS

TASKS = Counter("compass_worker_tasks", "Finished tasks.", ["task", "outcome"])
TASK_SECONDS = Histogram(
    "compass_worker_task_seconds", "Time to run a task.", ["task"], buckets=LATENCY_BUCKETS
)
