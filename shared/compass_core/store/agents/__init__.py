"""The tree of agents."""
