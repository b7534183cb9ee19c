"""Receiving mail on a stream, with turns or without."""
