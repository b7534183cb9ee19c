"""Plain functions over a SQLAlchemy connection. Each module has its SQL beside it."""
