"""Commands that run the server side."""
