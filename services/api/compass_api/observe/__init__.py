"""The metrics and probes of an API node."""
