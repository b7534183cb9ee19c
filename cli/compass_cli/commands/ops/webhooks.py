"""`compass ops encrypt-webhooks` and `decrypt-webhooks`."""

from dataclasses import asdict

import click

from compass_cli.commands.ops.console import Console, with_console
from compass_cli.common.output import counted, json_option, say, say_json
from compass_core.encryption import Keyring
from compass_core.settings import load_settings
from compass_core.store.webhooks import stored_webhooks, webhook_targets


@click.command("encrypt-webhooks")
@json_option
@with_console
def encrypt_webhooks(console: Console, as_json: bool) -> None:
    """Encrypt every webhook under the first of COMPASS_ENCRYPTION_KEYS.

    Once it succeeds for the whole fleet, the other keys may be dropped.
    """
    with console.database.transaction(None) as conn:
        if webhook_targets.must_stay_plain(conn):
            raise click.ClickException(
                "An API node of the release before still serves, and that release cannot read "
                "encrypted webhooks. Finish the upgrade first."
            )
    keyring = Keyring(load_settings().encryption_keys)
    tally = stored_webhooks.encrypt_under_first_key(console.database, keyring, console.workspace_id)
    _report("Encrypted", tally, as_json)


@click.command("decrypt-webhooks")
@json_option
@with_console
def decrypt_webhooks(console: Console, as_json: bool) -> None:
    """Store every webhook unencrypted, to go back to a release that needs that.

    Stop the services first: a waker that starts with a key encrypts them again.
    """
    keyring = Keyring(load_settings().encryption_keys)
    tally = stored_webhooks.decrypt(console.database, keyring, console.workspace_id)
    _report("Decrypted", tally, as_json)


def _report(done: str, tally: stored_webhooks.Rewritten, as_json: bool) -> None:
    if as_json:
        say_json(asdict(tally))
    else:
        say(f"{done} {counted(tally.changed, 'webhook')}.")
    if tally.unreadable:
        raise click.ClickException(
            f"No key in COMPASS_ENCRYPTION_KEYS fits {counted(tally.unreadable, 'webhook')}. Add "
            "the missing key and run this again, or have their owners set them again."
        )
