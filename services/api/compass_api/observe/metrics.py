"""What an API node reports to Prometheus."""

from prometheus_client import Counter, Gauge, Histogram

from compass_api.observe.fanout_metrics import Fanout
from compass_core.observe.telemetry import LATENCY_BUCKETS

RPCS = Counter("compass_rpcs", "Finished RPCs.", ["method", "code"])
RPC_SECONDS = Histogram(
    "compass_rpc_seconds", "Time to serve a unary RPC.", ["method"], buckets=LATENCY_BUCKETS
)
FANOUT = Fanout()
OWN_REPLAYS = Counter("compass_node_replays", "Replays that the node made, in place of a worker.")
STREAMS = Gauge("compass_streams", "Open Listen and SubscribeComms streams.")
ATTACHED_AGENTS = Gauge("compass_attached_agents", "Agents attached to Listen streams.")
