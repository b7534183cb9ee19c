"""Loads the named statements of a `.sql` file.

`-- name: X` starts a statement, `:x` is a bound parameter, and `{{x}}` includes the shared
definition of that name from `definitions.sql`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import Connection, Row

AnyRow = Row[*tuple[Any, ...]]

_HEADER = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)
_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
_INCLUDE = re.compile(r"\{\{(\w+)\}\}")
_PARAMETER = re.compile(r"(?<![:\w]):([a-z_]\w*)")


@dataclass(frozen=True, slots=True)
class Query:
    sql: str

    def run(self, conn: Connection, /, **parameters: object) -> int:
        """Execute, and return the number of rows changed."""
        return conn.exec_driver_sql(self.sql, parameters).rowcount

    def rows(self, conn: Connection, /, **parameters: object) -> Sequence[AnyRow]:
        return conn.exec_driver_sql(self.sql, parameters).all()

    def one(self, conn: Connection, /, **parameters: object) -> AnyRow:
        return conn.exec_driver_sql(self.sql, parameters).one()

    def first(self, conn: Connection, /, **parameters: object) -> AnyRow | None:
        return conn.exec_driver_sql(self.sql, parameters).first()

    def column(self, conn: Connection, /, **parameters: object) -> list[Any]:
        return list(conn.exec_driver_sql(self.sql, parameters).scalars())

    def value(self, conn: Connection, /, **parameters: object) -> Any:
        return conn.exec_driver_sql(self.sql, parameters).scalar()


def id_array(ids: Iterable[str]) -> str:
    """A `uuid[]` parameter from well-formed ids, far cheaper than adapting a long list."""
    return "{" + ",".join(ids) + "}"


def json_rows(rows: object) -> str:
    """A `json` parameter, for rows that hold arrays of their own."""
    return msgspec.json.encode(rows).decode()


def _statements(path: Path) -> dict[str, str]:
    _, *parts = _HEADER.split(path.read_text(encoding="utf-8"))
    bodies = (_COMMENT.sub("", body).strip().removesuffix(";") for body in parts[1::2])
    return dict(zip(parts[::2], bodies, strict=True))


_DEFINITIONS = _statements(Path(__file__).with_name("definitions.sql"))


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
