"""The HTTP edge: MCP tools over the public gRPC API."""
