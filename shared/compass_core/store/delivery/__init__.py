"""Routing, what agents are owed, and their turns."""
