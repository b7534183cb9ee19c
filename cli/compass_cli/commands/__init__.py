"""The commands, by subject."""

import os

# Before gRPC loads. It would log every failed handshake, and an error should be one line.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
