"""What the web service reports to Prometheus."""

from prometheus_client import Counter, Histogram

TOOL_CALLS = Counter("compass_mcp_tool_calls", "Finished MCP tool calls.", ["tool", "code"])
TOOL_SECONDS = Histogram(
    "compass_mcp_tool_seconds",
    "Time to serve an MCP tool call, with any wait for mail.",
    ["tool"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
)
REFUSED_REQUESTS = Counter(
    "compass_http_refusals", "HTTP requests turned away before any tool ran.", ["status"]
)
