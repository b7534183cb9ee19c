"""Runs an async command with a client, and turns its failures into one line."""

import asyncio
import functools
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Concatenate, ParamSpec, TypeVar

import click

from compass_cli.common.names import handle
from compass_cli.common.output import hint, inert
from compass_client import Client, CompassError

Options = ParamSpec("Options")
Result = TypeVar("Result")

# Long enough for a blip, and short enough to tell a person promptly that nothing is there.
_RETRY_SECONDS = 2

as_option = click.option(
    "--as",
    "agent",
    metavar="AGENT",
    callback=handle,
    help="Act as one of your agents, with a temporary key.",
)


class _Hints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        hint(record.getMessage())


def with_client(
    command: Callable[Concatenate[Client, Options], Awaitable[Result]],
) -> Callable[Options, Result]:
    @functools.wraps(command)
    def run(*args: Options.args, **kwargs: Options.kwargs) -> Result:
        async def session() -> Result:
            task = asyncio.current_task()
            assert task is not None
            # Like Ctrl-C, it must leave time to flush acks and to revoke a temporary key.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
            workspace = click.get_current_context().find_root().params.get("workspace")
            async with Client(workspace=workspace, retry_for=_RETRY_SECONDS) as client:
                return await command(client, *args, **kwargs)

        _quieten_logs()
        try:
            return asyncio.run(session())
        except CompassError as error:
            raise click.ClickException(inert(" ".join(str(error).split()))) from None
        except UnicodeEncodeError:
            raise click.ClickException("An argument is not valid text. Use UTF-8.") from None
        except asyncio.CancelledError:
            raise click.exceptions.Exit(128 + signal.SIGTERM) from None

    return run


def _quieten_logs() -> None:
    """Errors are reported once, by the command. Only news of the connection is worth adding."""
    logging.getLogger("compass_client").handlers = [logging.NullHandler()]
    logging.getLogger("compass_client.connection").handlers = [_Hints()]


@asynccontextmanager
async def acting_as(client: Client, agent: str | None) -> AsyncIterator[Client]:
    """The key is held in memory alone, so one that is never revoked is of use to nobody."""
    if agent is None:
        yield client
        return
    # The agent's default workspace need not be its owner's.
    workspace = (await client.whoami()).workspace_slug
    key = await client.create_key(agent, temporary=True)
    try:
        yield client.with_key(key.secret, workspace=workspace)
    finally:
        try:
            await client.revoke_key(key.key_id)
        except CompassError:
            hint("The temporary key could not be revoked. `compass key list` shows it.")
