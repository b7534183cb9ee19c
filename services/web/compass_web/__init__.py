"""The HTTP edge: the console and the MCP tools, over the public gRPC API."""
