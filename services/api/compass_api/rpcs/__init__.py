"""The RPCs, by subject."""
