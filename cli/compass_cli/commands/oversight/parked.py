"""`compass parked`."""

from collections.abc import Awaitable, Callable, Sequence

import click

from compass.v1 import oversight_pb2
from compass_cli.common.message_ids import completed, in_calls
from compass_cli.common.names import Directory, agent_argument, handle
from compass_cli.common.output import as_dict, counted, hint, json_option, say, say_json, say_table
from compass_cli.common.session import with_client
from compass_client import Client

_PREVIEW_CHARACTERS = 40

messages_argument = click.argument("messages", metavar="[MESSAGE]...", nargs=-1)
all_option = click.option("--all", "everything", is_flag=True, help="All that is parked for it.")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def parked(ctx: click.Context, as_json: bool) -> None:
    """List, retry and discard parked messages.

    A message is parked for an agent that rejects it, keeps failing on it and not on others, or
    has its turn cancelled.
    MESSAGE is an id or its beginning, as `compass parked list` shows it.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_parked, as_json=as_json)


@parked.command("list")
@click.argument("name", metavar="[AGENT]", required=False, callback=handle)
@json_option
@with_client
async def list_parked(client: Client, name: str | None, as_json: bool) -> None:
    """List what is parked for one of your agents, or for all of them."""
    messages = await client.list_parked(name or "")
    if as_json:
        say_json([as_dict(each) for each in messages])
    elif not messages:
        say("Nothing is parked.")
    else:
        name_of = (await Directory.load(client)).name
        say_table(
            ("AGENT", "MESSAGE", "TEXT", "WHY"),
            (
                (name_of(each.agent_account_id), each.message_id, _preview(each), _why(each))
                for each in messages
            ),
        )
        hint("Next: `compass parked retry AGENT MESSAGE`, or `discard`.")


def _preview(message: oversight_pb2.ParkedMessage) -> str:
    text = " ".join(message.preview.split())
    return text if len(text) <= _PREVIEW_CHARACTERS else f"{text[: _PREVIEW_CHARACTERS - 1]}…"


def _why(message: oversight_pb2.ParkedMessage) -> str:
    if message.cancelled:
        return message.reason
    what = "rejected" if message.rejected else f"failed {counted(message.attempts, 'turn')}"
    return f"{what}: {message.reason}" if message.reason else what


@parked.command()
@agent_argument
@messages_argument
@all_option
@with_client
async def retry(client: Client, name: str, messages: tuple[str, ...], everything: bool) -> None:
    """Offer parked messages to the agent again, one to a turn and with fresh attempts."""
    released = await _release(client, client.retry_parked, name, messages, everything)
    say(f"@{name} will be offered {released} again.")


@parked.command()
@agent_argument
@messages_argument
@all_option
@with_client
async def discard(client: Client, name: str, messages: tuple[str, ...], everything: bool) -> None:
    """Give up on parked messages, for that agent alone. They stay in their channels."""
    released = await _release(client, client.discard_parked, name, messages, everything)
    say(f"Discarded {released} for @{name}.")


async def _release(
    client: Client,
    call: Callable[[str, Sequence[str]], Awaitable[None]],
    name: str,
    messages: Sequence[str],
    everything: bool,
) -> str:
    if everything == bool(messages):
        raise click.UsageError("Give either message ids, from `compass parked list`, or --all.")
    known = [each.message_id for each in await client.list_parked(name)]
    chosen = known if everything else completed(messages, known, f"compass parked list {name}")
    for some in in_calls(chosen):
        await call(name, some)
    return counted(len(chosen), "message")
