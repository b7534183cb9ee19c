"""Checks the SQL that the migrations run, with squawk."""

import io
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from alembic.config import Config
from alembic.operations import Operations
from alembic.runtime.environment import EnvironmentContext
from alembic.script import Script, ScriptDirectory

ROOT = Path(__file__).parents[1]
# The last revision of the first release. Those up to it only ever meet an empty database.
INITIAL_SCHEMA = "0006"
# Small integers here count attempts, depths and kinds. Ids are UUIDs, and positions are bigints.
_ABOUT_SIZES = ["prefer-bigint-over-int", "prefer-bigint-over-smallint"]
_ABOUT_LIVE_TABLES = [
    "adding-field-with-default",
    "adding-foreign-key-constraint",
    "adding-required-field",
    "ban-drop-constraint",
    "require-concurrent-index-creation",
    "require-concurrent-index-deletion",
    "require-lock-timeout",
    "require-statement-timeout",
]


def rendered(folder: ScriptDirectory, migrations: Iterable[Script]) -> str:
    sql = io.StringIO()
    config = Config(attributes={"app_role": "compass_service"})
    with EnvironmentContext(config, folder, as_sql=True) as environment:
        environment.configure(
            dialect_name="postgresql", dialect_opts={"paramstyle": "named"}, output_buffer=sql
        )
        with Operations.context(environment.get_context()):
            for migration in migrations:
                migration.module.upgrade()
    return sql.getvalue()


def passes(name: str, sql: str, *excused: str) -> bool:
    command = [
        str(Path(sys.executable).with_name("squawk")),
        "--pg-version=15.0",
        "--assume-in-transaction",
        f"--exclude={','.join([*_ABOUT_SIZES, *excused])}",
        f"--stdin-filepath={name}",
    ]
    return subprocess.run(command, input=sql, text=True).returncode == 0


def main(path: Path = ROOT / "migrations" / "compass_migrations") -> int:
    folder = ScriptDirectory(path)
    migrations = list(folder.walk_revisions())[::-1]
    count = [each.revision for each in migrations].index(INITIAL_SCHEMA) + 1
    results = [passes("initial schema", rendered(folder, migrations[:count]), *_ABOUT_LIVE_TABLES)]
    results += [
        passes(Path(each.path).stem, rendered(folder, [each])) for each in migrations[count:]
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
