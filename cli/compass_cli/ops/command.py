"""The `compass ops` group."""

import click

from compass_cli.ops.pauses import pause, paused, resume
from compass_cli.ops.set_aside import retry, set_aside
from compass_cli.ops.top import top


@click.group(commands=[top, pause, paused, resume, set_aside, retry])
def ops() -> None:
    """Find and stop a flood, and retry set-aside messages.

    Needs the database (COMPASS_DATABASE_URL), and neither a key, the API nor Redis. Shows no
    message's text.
    """
