"""Loads the named statements of a `.sql` file.

`-- name: X` starts a statement, `:x` is a bound parameter, and `{{x}}` includes the shared
definition of that name from a file in `store/definitions`.
"""

import re
from asyncio import CancelledError
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar

import msgspec
import psycopg
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

# A named tuple of a statement's columns.
AnyRow: TypeAlias = Any
T = TypeVar("T")

_HEADER = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)
# Indents go too, since psycopg parses a statement of over 4 KiB anew each time.
_COMMENT_OR_INDENT = re.compile(r"^ *--.*\n|^ +", re.MULTILINE)
_INCLUDE = re.compile(r"\{\{(\w+)\}\}")
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]\w*)")


@dataclass(frozen=True, slots=True)
class Query:
    """Runs on the driver's cursor, since SQLAlchemy's results cost more than most statements."""

    sql: str
    # By the number of columns, which a migration can raise under a `SELECT *`.
    _row_types: dict[int, Any] = field(default_factory=dict, compare=False, repr=False)

    def given(self, parameter: str, value: bool) -> "Query":
        """With a constant for that parameter, so that the plan lacks the parts that it rules out.

        PostgreSQL sets up every part of a plan at each run, which can cost more than the run.
        """
        return Query(self.sql.replace(f"%({parameter})s", str(value)))

    def run(self, conn: Connection, /, **parameters: object) -> int:
        """Execute, and return the number of rows changed."""
        return int(execute(conn, self.sql, parameters).rowcount)

    def rows(self, conn: Connection, /, **parameters: object) -> Sequence[AnyRow]:
        cursor = execute(conn, self.sql, parameters)
        return self.named(cursor, cursor.fetchall())

    def one(self, conn: Connection, /, **parameters: object) -> AnyRow:
        (row,) = self.rows(conn, **parameters)
        return row

    def first(self, conn: Connection, /, **parameters: object) -> AnyRow | None:
        return next(iter(self.rows(conn, **parameters)), None)

    def column(self, conn: Connection, /, **parameters: object) -> list[Any]:
        return [row[0] for row in execute(conn, self.sql, parameters).fetchall()]

    def value(self, conn: Connection, /, **parameters: object) -> Any:
        return next(iter(self.column(conn, **parameters)), None)

    def named(self, cursor: Any, rows: Sequence[tuple[Any, ...]]) -> list[AnyRow]:
        if not rows:
            return []
        if (width := len(rows[0])) not in self._row_types:
            names = [column.name for column in cursor.description]
            self._row_types[width] = namedtuple("Row", names, rename=True)
        return list(map(self._row_types[width]._make, rows))


def execute(conn: Connection, sql: str, parameters: Mapping[str, object] | None = None) -> Any:
    """Returns the cursor."""
    try:
        cursor = conn.connection.cursor()
        cursor.execute(sql, parameters)
    except psycopg.Error as error:
        fail(conn, error)
    except CancelledError:
        conn.invalidate()  # It may be in the middle of the statement.
        raise
    return cursor


def fail(conn: Connection, error: psycopg.Error) -> NoReturn:
    """Raise a driver's error as SQLAlchemy's, which is what callers catch."""
    driver: Any = conn.connection.driver_connection
    if driver.closed:
        # SQLAlchemy must meet the loss itself, to replace its other connections too.
        with suppress(DBAPIError):
            conn.exec_driver_sql("SELECT")
    raise DBAPIError.instance(None, None, error, psycopg.Error) from error


@dataclass(frozen=True, slots=True)
class Statement(Generic[T]):
    """A query that can be a transaction by itself, and what to make of its rows."""

    query: Query
    parameters: Mapping[str, object]
    read: Callable[[Sequence[AnyRow]], T]

    def run(self, conn: Connection) -> T:
        return self.read(self.query.rows(conn, **self.parameters))


def run_together(conn: Connection, *statements: Statement[Any] | None) -> list[Any]:
    """In order and in one round trip, on a blocking connection. A None yields None."""
    driver: Any = conn.connection.driver_connection
    try:
        with driver.pipeline():
            sent: list[Any] = [
                each and driver.execute(each.query.sql, each.parameters) for each in statements
            ]
    except psycopg.Error as error:
        fail(conn, error)
    return [
        each and each.read(each.query.named(cursor, cursor.fetchall()))
        for each, cursor in zip(statements, sent, strict=True)
    ]


def id_array(ids: Iterable[str]) -> str:
    """A `uuid[]` parameter from well-formed ids, far cheaper than adapting a long list."""
    return "{" + ",".join(ids) + "}"


def json_rows(rows: object) -> str:
    """A `json` parameter, for rows that hold arrays of their own."""
    return msgspec.json.encode(rows).decode()


def _statements(path: Path) -> dict[str, str]:
    _, *parts = _HEADER.split(path.read_text(encoding="utf-8"))
    bodies = (_COMMENT_OR_INDENT.sub("", body).strip().removesuffix(";") for body in parts[1::2])
    return dict(zip(parts[::2], bodies, strict=True))


_DEFINITIONS = {
    name: body
    for path in Path(__file__).parents[1].glob("store/definitions/*.sql")
    for name, body in _statements(path).items()
}


def _expand(sql: str) -> str:
    return _INCLUDE.sub(lambda match: _expand(_DEFINITIONS[match[1]]), sql)


def load_queries(module_file: str) -> dict[str, Query]:
    """The statements in the `.sql` file beside a module."""
    queries = {}
    for name, body in _statements(Path(module_file).with_suffix(".sql")).items():
        sql = _PARAMETER.sub(r"%(\1)s", _expand(body).replace("%", "%%"))
        # The name shows in pg_stat_activity and the slow query log.
        queries[name] = Query(f"/* {name} */ {sql}")
    return queries
