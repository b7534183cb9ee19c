"""`compass doctor`."""
