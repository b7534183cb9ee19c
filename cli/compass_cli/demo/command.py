"""Starts a throwaway fleet, plays the story and cleans up."""

import asyncio
import shlex
import shutil
import signal
import tempfile
from contextlib import ExitStack, suppress
from functools import partial

import click

from compass_cli.commands.identity.console import sign_in_link
from compass_cli.demo.cast import Unexpected
from compass_cli.demo.showcase import showcase
from compass_cli.demo.story import play
from compass_cli.stack import local_fleet
from compass_cli.stack.fleet import LocalFleet
from compass_client import Client, CompassError
from compass_core.errors import StartupError


def _interrupt(*_: object) -> None:
    # Whichever handler has Ctrl-C at the moment, asyncio's or Python's, knows how to unwind.
    signal.raise_signal(signal.SIGINT)


@click.command()
@click.option(
    "--keep", is_flag=True, help="Instead, fill the fleet and keep its console up until Ctrl-C."
)
def demo(keep: bool) -> None:
    """Play a short story on a throwaway fleet, and measure its latency."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _interrupt)
    click.echo("Starting PostgreSQL, Redis, an API node, a Celery worker and a sweeper...")
    with ExitStack() as cleanup:
        folder = tempfile.mkdtemp(prefix="compass-demo-")
        cleanup.callback(shutil.rmtree, folder)
        try:
            with local_fleet(folder) as fleet:
                if keep:
                    with suppress(KeyboardInterrupt):
                        asyncio.run(_keep(fleet))
                else:
                    asyncio.run(play(partial(_admin_of, fleet)))
        except (Unexpected, CompassError, StartupError) as error:
            cleanup.pop_all()
            raise click.ClickException(
                f"The demo went wrong: {error} Its logs are kept under {folder}."
            ) from None
    click.echo("\nThe fleet is stopped and its data is gone. `compass up` starts one to keep.")


def _admin_of(fleet: LocalFleet) -> Client:
    # Every setting is given, because the shell's may be meant for another fleet.
    return Client(fleet.env["COMPASS_URL"], fleet.env["COMPASS_KEY"], workspace="", tls=False)


async def _keep(fleet: LocalFleet) -> None:
    async with _admin_of(fleet) as admin, showcase(admin):
        link = await sign_in_link(admin, fleet.env["COMPASS_HTTP_URL"])
        env_file = shlex.quote(str(fleet.env_file))
        click.echo(
            f"\nOpen the console (the link works once):\n\n   {link}\n\n"
            "Answer the ask in #release, or mention an agent. The agents are scripts, and reply.\n"
            f"For the CLI and for more links: set -a; . {env_file}; set +a\n"
            "Ctrl-C stops the fleet and deletes its data."
        )
        await asyncio.Event().wait()
