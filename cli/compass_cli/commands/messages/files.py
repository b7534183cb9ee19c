"""`compass file`."""

import sys

import click

from compass_cli.common.output import hint
from compass_cli.common.session import acting_as, as_option, with_client
from compass_client import Client


@click.group()
def file() -> None:
    """Get the files of messages."""


@file.command()
@click.argument("file_id", metavar="FILE")
@click.argument("path", required=False, type=click.Path(dir_okay=False, allow_dash=True))
@as_option
@with_client
async def get(client: Client, file_id: str, path: str | None, agent: str | None) -> None:
    """Save a file as PATH, or write it to a pipe.

    FILE is its id, as `compass history` shows it. Its own name is never taken for a path.
    """
    if path in (None, "-") and sys.stdout.isatty():
        raise click.UsageError("A file could garble the terminal. Give a PATH, or pipe it on.")
    async with acting_as(client, agent) as reader:
        found = await reader.get_file(file_id)
        if path is None or path == "-":
            async for chunk in found.chunks():
                sys.stdout.buffer.write(chunk)
            return
        try:
            await found.save(path)
        except OSError as error:
            raise click.FileError(path, error.strerror) from None
        hint(f"Saved {found.size} bytes as {path}.")
