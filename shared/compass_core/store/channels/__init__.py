"""Channels, their members and their groups."""
