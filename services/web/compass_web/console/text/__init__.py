"""Users' text, as safe HTML."""
