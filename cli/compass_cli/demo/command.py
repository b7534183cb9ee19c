"""Starts a throwaway fleet, plays the story and cleans up."""

import asyncio
import shutil
import signal
import tempfile
from contextlib import ExitStack

import click

from compass_cli.demo.cast import Unexpected
from compass_cli.demo.story import play
from compass_cli.stack import local_fleet
from compass_client import Client, CompassError
from compass_core.errors import StartupError


def _interrupt(*_: object) -> None:
    # Whichever handler has Ctrl-C at the moment, asyncio's or Python's, knows how to unwind.
    signal.raise_signal(signal.SIGINT)


@click.command()
def demo() -> None:
    """Play a short story on a throwaway fleet, and measure its latency."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _interrupt)
    click.echo("Starting PostgreSQL, Redis, an API node, a Celery worker and a sweeper...")
    with ExitStack() as cleanup:
        folder = tempfile.mkdtemp(prefix="compass-demo-")
        cleanup.callback(shutil.rmtree, folder)
        try:
            with local_fleet(folder) as fleet:
                asyncio.run(_play_on(fleet.env["COMPASS_URL"], fleet.env["COMPASS_KEY"]))
        except (Unexpected, CompassError, StartupError) as error:
            cleanup.pop_all()
            raise click.ClickException(
                f"The demo went wrong: {error} Its logs are kept under {folder}."
            ) from None
    click.echo("\nThe fleet is stopped and its data is gone. `compass up` starts one to keep.")


async def _play_on(url: str, key: str) -> None:
    # Every setting is given, because the shell's may be meant for another fleet.
    async with Client(url, key, workspace="", tls=False) as admin:
        await play(admin)
