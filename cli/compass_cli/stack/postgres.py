"""A private PostgreSQL server on loopback, and its three roles."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
from psycopg import pq, sql

from compass_cli.stack import unprivileged
from compass_cli.stack.binaries import find_program
from compass_cli.stack.child import Child
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.reaper import Reaper
from compass_core.errors import StartupError

SUPERUSER = "postgres"
OWNER = "compass_owner"
SERVICE = "compass_service"

_UNICODE_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


def new_passwords() -> dict[str, str]:
    return {role: secrets.token_hex(24) for role in (SUPERUSER, OWNER, SERVICE)}


@dataclass(frozen=True)
class DatabaseUrls:
    service: str = field(repr=False)
    owner: str = field(repr=False)


class Postgres(Child):
    # A fast shutdown. SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(
        self,
        folder: Path,
        passwords: dict[str, str],
        logs: Path,
        reaper: Reaper,
        *,
        durable: bool = True,
    ) -> None:
        self.port = free_port()
        self._data = folder / "data"
        self._passwords = passwords
        self._durable = durable
        options = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if durable else "off",
        }
        argv = [*unprivileged.command_prefix(), find_program("postgres"), "-D", str(self._data)]
        argv += [f"--{name}={value}" for name, value in options.items()]
        # A bare environment, so that the user's PG* variables and locale change nothing.
        super().__init__("postgres", argv, {"PATH": os.defpath, "LC_ALL": "C"}, logs, reaper)

    def launch(self) -> None:
        if not self._data.exists():
            self._initialise()
        super().launch()

    def is_ready(self) -> bool:
        return pq.PGconn.ping(self.url(SUPERUSER, "postgres").encode()) == pq.Ping.OK

    def url(self, role: str, database: str) -> str:
        return f"postgresql://{role}:{self._passwords[role]}@{HOST}:{self.port}/{database}"

    def connect_as_superuser(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url(SUPERUSER, "postgres"), autocommit=True)

    def ensure_database(self, name: str, template: str = "template0") -> DatabaseUrls:
        """Create the roles and the database, unless an earlier run did."""
        with self.connect_as_superuser() as conn:
            # On PostgreSQL 15, an owner gets its rights on the public schema by inheritance.
            for role, inheritance in ((OWNER, "INHERIT"), (SERVICE, "NOINHERIT")):
                if not conn.execute("SELECT FROM pg_roles WHERE rolname = %s", [role]).rowcount:
                    # Hashed here, because the server logs a statement that fails.
                    hashed = conn.pgconn.encrypt_password(
                        self._passwords[role].encode(), role.encode(), b"scram-sha-256"
                    )
                    conn.execute(
                        sql.SQL("CREATE ROLE {} LOGIN {} PASSWORD {}").format(
                            sql.Identifier(role), sql.SQL(inheritance), hashed.decode()
                        )
                    )
            if not conn.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
                conn.execute(
                    sql.SQL("CREATE DATABASE {} OWNER {} TEMPLATE {}").format(
                        *map(sql.Identifier, (name, OWNER, template))
                    )
                )
        return DatabaseUrls(service=self.url(SERVICE, name), owner=self.url(OWNER, name))

    def _initialise(self) -> None:
        # Under root the files belong to `nobody`. This parent keeps that user's other programs out.
        folder = self._data.parent
        folder.mkdir(mode=0o700, exist_ok=True)
        for abandoned in folder.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # Renamed when complete, so an interrupted first start leaves no half-made cluster.
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder) as draft:
            password_file = Path(draft, "password")
            password_file.write_text(self._passwords[SUPERUSER])
            result = subprocess.run(
                [
                    *unprivileged.command_prefix(),
                    find_program("initdb"),
                    f"--pgdata={draft}/data",
                    f"--username={SUPERUSER}",
                    f"--pwfile={password_file}",
                    "--auth=scram-sha-256",
                    "--encoding=UTF8",
                    # Byte order for indexes, so that an update of libc cannot reorder them.
                    "--locale=C",
                    f"--lc-ctype={_UNICODE_LOCALE}",
                    *([] if self._durable else ["--no-sync"]),
                ],
                env={**self._env, "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if result.returncode != 0:
                raise StartupError(f"Cannot create a database in {folder}: {result.stderr.strip()}")
            Path(draft, "data").rename(self._data)
