"""The console: pages rendered on the server with the signed-in person's own rights."""
