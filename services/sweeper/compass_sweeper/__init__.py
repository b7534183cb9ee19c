"""The periodic duties that repair whatever the fast path dropped."""
