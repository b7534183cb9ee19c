"""`compass notify`."""

import re

import click

from compass.v1 import notify_pb2 as pb
from compass_cli.commands.agents.webhooks import last_call, read_url
from compass_cli.common.message_ids import completed
from compass_cli.common.output import (
    enum_word,
    hint,
    json_option,
    say,
    say_json,
    say_table,
    with_numbers,
)
from compass_cli.common.session import with_client
from compass_client import Client


@click.group(invoke_without_command=True)
@click.pass_context
def notify(ctx: click.Context) -> None:
    """Be told of what waits for you, at a URL such as a chat's incoming webhook."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_notifiers)


@notify.command()
@click.argument("url", callback=read_url)
@click.option(
    "--on", multiple=True, metavar="LIST", help="Of ask,mention,parked,held,limit. By default all."
)
@json_option
@with_client
async def add(client: Client, url: str, on: tuple[str, ...], as_json: bool) -> None:
    """Add a notifier, or change the one with that URL, and print its new signing secret.

    A URL of - is read from stdin, which keeps a token in it out of the shell's history.
    """
    kinds = [each.removesuffix("s") for each in re.findall(r"[^,\s]+", " ".join(on).lower())]
    if on and not kinds:
        raise click.UsageError("--on names nothing. Leave it out, to be told of everything.")
    made = await client.add_notifier(url, () if kinds == ["all"] else kinds)
    if as_json:
        say_json(with_numbers(made.notifier) | {"secret": made.secret})
        return
    say(made.secret)
    hint(f"That secret signs the calls to {made.notifier.origin}. It is not shown again.")
    hint(f"The notifier's id is {made.notifier.id}.")


@notify.command("list")
@json_option
@with_client
async def list_notifiers(client: Client, as_json: bool) -> None:
    """List your notifiers, and how the last call of each went."""
    found = await client.list_notifiers()
    if as_json:
        say_json([with_numbers(each) for each in found])
    elif not found:
        say("There is no notifier. Add one with `compass notify add URL`.")
    else:
        rows = [(n.id, n.origin or "unreadable", _occasions(n), last_call(n)) for n in found]
        say_table(("ID", "ORIGIN", "ON", "LAST CALL"), rows)


@notify.command()
@click.argument("notifier", metavar="ID")
@with_client
async def remove(client: Client, notifier: str) -> None:
    """Remove a notifier, by its id or the beginning of that."""
    known = [each.id for each in await client.list_notifiers()]
    await client.remove_notifier(completed([notifier], known, "compass notify list")[0])
    say("Removed it.")


def _occasions(notifier: pb.Notifier) -> str:
    return ",".join(enum_word(pb.Occasion, each) for each in notifier.occasions)
