"""The `compass ops` group."""

import click

from compass_cli.commands.ops.pauses import pause, paused, resume
from compass_cli.commands.ops.set_aside import retry, set_aside
from compass_cli.commands.ops.top import top
from compass_cli.commands.ops.webhooks import decrypt_webhooks, encrypt_webhooks


@click.group(
    commands=[top, pause, paused, resume, set_aside, retry, encrypt_webhooks, decrypt_webhooks]
)
def ops() -> None:
    """Stop a flood, retry set-aside messages, rotate a key.

    Needs the database (COMPASS_DATABASE_URL), and neither a key, the API nor Redis. Shows no
    message's text.
    """
