"""`compass redact`."""

import click

from compass_cli.common.message_ids import whole_id
from compass_cli.common.output import as_dict, hint, json_option, say, say_json
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@click.argument("message")
@json_option
@with_client
async def redact(client: Client, message: str, as_json: bool) -> None:
    """Remove the text, data and files of a message for good. A marker stays.

    MESSAGE is an id or its beginning. It is for the author, that agent's owner or an admin.
    """
    done = await client.redact(await whole_id(client, message))
    if as_json:
        say_json(as_dict(done, redaction=as_dict(done.redaction)))
        return
    say("Redacted it.")
    for start, names in (
        ("It had been handed to", done.handed_to),
        ("It may have been handed to", done.maybe_handed_to),
    ):
        if names:
            say(f"{start} {', '.join(f'@{each}' for each in names)}.")
    hint("Any participant may have read it, and backups hold it. If it was a secret, change it.")
