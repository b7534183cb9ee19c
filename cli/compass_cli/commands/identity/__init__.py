"""Commands for people, keys and workspaces."""
