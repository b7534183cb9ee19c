import threading
from contextlib import contextmanager
from unittest.mock import patch

import psycopg


@contextmanager
def counting_statements():
    """Yields the statements that this thread sends to PostgreSQL meanwhile."""
    statements = []
    execute, thread = psycopg.Cursor.execute, threading.current_thread()

    def record(cursor, statement, *args, **kwargs):
        # A watchdog asks the server about any slow statement, from a thread of its own.
        if threading.current_thread() is thread:
            statements.append(statement)
        return execute(cursor, statement, *args, **kwargs)

    with patch.object(psycopg.Cursor, "execute", record):
        yield statements
    assert statements, "nothing was counted"
