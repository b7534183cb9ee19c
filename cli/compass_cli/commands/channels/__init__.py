"""Commands for channels and what is in them."""
