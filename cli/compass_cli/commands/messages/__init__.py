"""Commands that post and read."""
