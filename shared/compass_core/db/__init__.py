"""Connections to PostgreSQL, transactions, and the loader of `.sql` files."""
