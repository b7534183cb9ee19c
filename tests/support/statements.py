from contextlib import contextmanager
from unittest.mock import patch

import psycopg


@contextmanager
def counting_statements():
    """Yields the statements that this process sends to PostgreSQL meanwhile."""
    statements = []
    execute = psycopg.Cursor.execute

    def record(cursor, statement, *args, **kwargs):
        statements.append(statement)
        return execute(cursor, statement, *args, **kwargs)

    with patch.object(psycopg.Cursor, "execute", record):
        yield statements
    assert statements, "nothing was counted"
