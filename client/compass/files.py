"""What the SDK and the server must agree on to move a file."""

CHUNK_BYTES = 1024 * 1024
