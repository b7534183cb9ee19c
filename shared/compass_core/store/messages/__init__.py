"""Posting, editing and reading messages."""
