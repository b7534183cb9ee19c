"""Storing posts together, and asking the workers to route them."""
