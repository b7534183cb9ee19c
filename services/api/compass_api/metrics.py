"""What an API node reports to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

from compass_core.telemetry import LATENCY_BUCKETS

RPCS = Counter("compass_rpcs", "Finished RPCs.", ["method", "code"])
RPC_SECONDS = Histogram(
    "compass_rpc_seconds", "Time to serve a unary RPC.", ["method"], buckets=LATENCY_BUCKETS
)
FANOUT_LATENCY = Histogram(
    "compass_fanout_latency_seconds",
    "From a post's commit to its first hand-over, once for each batch that carries it. "
    'recipient="waited" marks time spent on a busy or offline agent.',
    ["kind", "recipient"],
    buckets=LATENCY_BUCKETS,
)
DELIVERIES = Counter("compass_deliveries", "Messages handed to agents.", ["kind"])
REDELIVERIES = Counter("compass_redeliveries", "Messages handed to an agent again.")
STREAMS = Gauge("compass_streams", "Open Listen and SubscribeComms streams.")
ATTACHED_AGENTS = Gauge("compass_attached_agents", "Agents attached to Listen streams.")
