"""The commands that run or set up the server side.

Each imports what it needs when it runs. That keeps `--help` quick, and keeps grpc and
prometheus_client out of the worker, which has to fork and to configure them first.
"""

import asyncio
import logging
import queue
import signal
from contextlib import closing, suppress
from pathlib import Path

import click
import platformdirs

_PORT = click.IntRange(0, 65535)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Stop(KeyboardInterrupt):
    """Python exits as if killed once a plain KeyboardInterrupt has crossed an `exec`."""


class _StopSignals:
    """Interrupts the start, and remembers the signal, since a finalizer would swallow the error."""

    def __init__(self) -> None:
        self.interrupts = True
        # Unlike an Event, it is safe to use in a signal handler.
        self._received: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in _STOP_SIGNALS:
            signal.signal(number, self._receive)

    def wait(self) -> None:
        self._received.get()

    def _receive(self, number: int, _frame: object) -> None:
        self._received.put(number)
        # A second signal must not cut the shutdown short.
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        if self.interrupts:
            raise _Stop


@click.command(context_settings={"show_default": True})
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=platformdirs.user_data_path("compass"),
    help="Where the database, the logs and the `env` file are kept.",
)
@click.option("--port", type=_PORT, default=50051, help="The gRPC port; 0 takes any free one.")
@click.option("--http-port", type=_PORT, default=8080, help="The HTTP port; 0 takes any free one.")
def up(data: Path, port: int, http_port: int) -> None:
    """Run a whole fleet on this machine.

    Starts PostgreSQL, Redis, an API node, a worker, a waker, a sweeper and a web node on
    loopback, and keeps them running until it is interrupted. COMPASS_* variables reach the
    services.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("compass_cli").setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        signals = _StopSignals()
        from compass_cli.stack import local_fleet

        with local_fleet(data, port, http_port) as fleet:
            signals.interrupts = False
            click.echo(
                f"ready: gRPC at {fleet.env['COMPASS_URL']}, "
                f"MCP at {fleet.env['COMPASS_HTTP_URL']}/mcp, "
                f"metrics at {fleet.env['COMPASS_HTTP_URL']}/metrics, "
                f"the admin's key in {fleet.env_file}"
            )
            click.echo(f"console: {asyncio.run(_console_link(fleet.env))}")
            signals.wait()


async def _console_link(env: dict[str, str]) -> str:
    from compass_cli.commands.identity.console import sign_in_link
    from compass_client import Client, CompassError

    http_url = env["COMPASS_HTTP_URL"]
    tls = http_url.startswith("https:")
    try:
        async with Client(
            env["COMPASS_URL"], env["COMPASS_KEY"], workspace="", tls=tls, retry_for=2
        ) as admin:
            return f"{await sign_in_link(admin, http_url)} (works once; `compass console` for more)"
    except CompassError:
        # The first admin's key may have been revoked since, which is no reason to stop.
        return f"{http_url} (`compass console` prints a sign-in link)"


@click.command()
def migrate() -> None:
    """Bring the database schema up to date.

    Connects as the owner (COMPASS_MIGRATION_DATABASE_URL), and grants the services' role
    (COMPASS_DATABASE_URL) what it needs. Safe to run again, or twice at once.
    """
    from compass_core.db import schema
    from compass_core.settings import load_settings

    click.echo(f"The schema is at revision {schema.migrate(load_settings())}.")


@click.command(context_settings={"show_default": True})
@click.option("--workspace", default="main", help="The new workspace's slug.")
@click.option("--admin", default="admin", help="The handle of its first admin.")
def bootstrap(workspace: str, admin: str) -> None:
    """Create a workspace and its first admin.

    Prints the admin's key, which is not stored and cannot be shown again.
    """
    from compass_core.db.database import Database
    from compass_core.db.schema import check_database
    from compass_core.settings import load_settings
    from compass_core.store.identity import workspaces

    settings = load_settings()
    check_database(settings)
    with Database(settings).transaction(None) as conn:
        key = workspaces.bootstrap(conn, workspace, admin)
    click.echo(key)


@click.command(context_settings={"show_default": True})
@click.option("--workspace", default="main", help="The workspace's slug.")
@click.option("--admin", default="admin", help="The handle of one of its members.")
@click.option("--revoke-keys", is_flag=True, help="End their other personal keys.")
def recover(workspace: str, admin: str, revoke_keys: bool) -> None:
    """Give a locked-out admin a new key.

    Needs the database (COMPASS_DATABASE_URL), and no key. A plain member is made an admin.
    """
    from compass_core.db.database import Database
    from compass_core.db.schema import check_database
    from compass_core.settings import load_settings
    from compass_core.store.identity import workspaces

    settings = load_settings()
    check_database(settings)
    with closing(Database(settings)) as database, database.transaction(None) as conn:
        key = workspaces.recover(conn, workspace, admin, revoke_keys)
    click.echo(key)


@click.command()
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    metavar="N",
    help="Share the port among this many, to use as many cores. Else COMPASS_API_PROCESSES, or 1.",
)
def api(processes: int | None) -> None:
    """Run an API node.

    Serves gRPC on COMPASS_API_ADDRESS until SIGTERM. Any number may run.
    """
    from compass_api.main import run
    from compass_core.settings import load_settings

    settings = load_settings()
    run(settings.model_copy(update={"api_processes": processes or settings.api_processes}))


@click.command()
def worker() -> None:
    """Run a delivery worker.

    Routes and replays messages in COMPASS_WORKER_CONCURRENCY processes. Any number may run.
    """
    from compass_core.settings import load_settings
    from compass_delivery.main import run

    run(load_settings())


@click.command()
def waker() -> None:
    """Run a worker that calls webhooks.

    Wakes agents that are owed mail and are not listening. Any number may run.
    """
    from compass_core.settings import load_settings
    from compass_delivery.waker import run

    run(load_settings())


@click.command()
def sweeper() -> None:
    """Run a sweeper.

    Finds whatever a crash or an outage left undone. Any number may run.
    """
    from compass_core.settings import load_settings
    from compass_sweeper.main import run

    run(load_settings())
