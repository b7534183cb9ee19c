"""`compass run`."""
