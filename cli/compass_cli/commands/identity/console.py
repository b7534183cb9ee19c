"""`compass console`: a one-time link that signs a browser in."""

import os
import re

import click

from compass_cli.common.output import hint, say
from compass_cli.common.session import with_client
from compass_client import Client
from compass_client._settings import _local_fleet

_ORIGIN = re.compile(r"(https?://[\w.:\[\]-]+)(?:/(?:mcp/?)?)?", re.IGNORECASE)


async def sign_in_link(client: Client, http_url: str) -> str:
    # After the `#`, the code is in no request, and so in no proxy's log.
    return f"{http_url}/sign-in#{await client.create_sign_in_code()}"


def _local_http_url() -> str:
    """That of a default `compass up`, if that is the fleet which this command talks to."""
    local = _local_fleet()
    is_local = os.environ.get("COMPASS_URL", "").strip() in ("", local.get("COMPASS_URL"))
    return local.get("COMPASS_HTTP_URL", "") if is_local else ""


@click.command()
@click.option(
    "--http-url",
    metavar="URL",
    envvar="COMPASS_HTTP_URL",
    help="Where the fleet's web nodes are; else COMPASS_HTTP_URL.",
)
@with_client
async def console(client: Client, http_url: str | None) -> None:
    """Print a link that signs you in to the console. It needs a personal key."""
    origin = _ORIGIN.fullmatch((http_url or _local_http_url()).strip())
    if origin is None:
        raise click.ClickException(
            "The console's address is needed, like https://compass.example.com with no path. "
            "Give --http-url, or set COMPASS_HTTP_URL."
        )
    say(await sign_in_link(client, origin[1]))
    hint("Open it within ten minutes. It works once, for whoever opens it.")
