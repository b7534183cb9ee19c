"""`compass demo`: a short story on a real fleet."""
