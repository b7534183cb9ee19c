"""The gRPC edge: keys, validation, wire mapping and streams."""
