"""Teams in files: `compass apply` and `export`."""
