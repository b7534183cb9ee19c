"""One Listen call: its frames in and out."""
