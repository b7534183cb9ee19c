"""Judging a history."""
