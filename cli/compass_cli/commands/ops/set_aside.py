"""`compass ops set-aside` and `retry`."""

import time
from collections import defaultdict

import click

from compass_cli.commands.ops.console import Console, with_console
from compass_cli.common.output import (
    counted,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.common.times import Span
from compass_core.rules.names import quoted
from compass_core.store.oversight import operators
from compass_core.store.oversight.operators import SetAside

_MOST_MESSAGES = 10_000
_POLL_SECONDS = 0.2


@click.command("set-aside", context_settings={"show_default": True})
@click.option("-n", "--limit", type=click.IntRange(1, _MOST_MESSAGES), default=50, help="Rows.")
@json_option
@with_console
def set_aside(console: Console, limit: int, as_json: bool) -> None:
    """Show the messages that failed routing, the oldest first."""
    found = _find(console)
    shown = found[:limit]
    slugs = console.slugs(each.workspace_id for each in shown)
    channels = console.channels((each.workspace_id, each.channel_id) for each in shown)
    authors = console.accounts((each.workspace_id, each.author_id) for each in shown)
    rows = [
        (
            each.message_id,
            slugs[each.workspace_id],
            channels[each.workspace_id, each.channel_id],
            authors[each.workspace_id, each.author_id].name,
            each.attempts,
            int(each.queued_at.timestamp() * 1000),
            int(each.retry_at.timestamp() * 1000),
        )
        for each in shown
    ]
    if as_json:
        names = "message_id", "workspace", "channel", "author", "attempts"
        fields = *names, "queued_at_unix_ms", "retry_at_unix_ms"
        say_json([dict(zip(fields, row, strict=True)) for row in rows])
    elif rows:
        say_table(
            ("MESSAGE", "WORKSPACE", "CHANNEL", "AUTHOR", "ATTEMPTS", "SINCE", "NEXT TRY"),
            [(*row[:5], local_time(row[5]), local_time(row[6])) for row in rows],
        )
        hint("The logs of the workers and sweepers give the cause, under the message's id.")
    else:
        say("No message is set aside.")
    if len(found) > limit:
        hint(f"These are the oldest {limit} of {len(found)}. Raise --limit for more.")


@click.command(context_settings={"show_default": True})
@click.argument("messages", metavar="[MESSAGE]...", nargs=-1)
@click.option(
    "--wait",
    type=Span(0, 3_600),
    default=10,
    metavar="SPAN",
    help="How long to wait for the outcome.",
)
@json_option
@with_console
def retry(console: Console, messages: tuple[str, ...], wait: float, as_json: bool) -> None:
    """Have the sweeper route set-aside messages now: all, or those named.

    MESSAGE is an id or its beginning. Exits with 1 unless all of them were routed.
    """
    chosen = _choose(_find(console), messages)
    seqs = defaultdict(list)
    for each in chosen:
        seqs[each.workspace_id, each.channel_id].append(each.seq)
    for (workspace_id, channel_id), some in seqs.items():
        with console.database.transaction(workspace_id) as conn:
            operators.retry_now(conn, channel_id, some)

    failed, untried = _outcome(console, chosen, time.monotonic() + wait)
    routed = len(chosen) - failed - untried
    if as_json:
        say_json({"routed": routed, "failed": failed, "untried": untried})
    else:
        say(f"Routed {routed} of {len(chosen)}." if chosen else "No message is set aside.")
        if failed:
            say(f"{counted(failed, 'message')} failed again. The sweeper's log has the cause.")
        if untried:
            say(f"{counted(untried, 'message')} will go at the next sweep. Is a sweeper running?")
    if failed or untried:
        raise SystemExit(1)


def _find(console: Console) -> list[SetAside]:
    with console.database.transaction(None) as conn:
        found = operators.set_aside_messages(conn, _MOST_MESSAGES)
    return [each for each in found if console.covers(each.workspace_id)]


def _choose(found: list[SetAside], typed_ids: tuple[str, ...]) -> list[SetAside]:
    chosen = set()
    for typed in typed_ids:
        matches = [each for each in found if each.message_id.startswith(typed.strip().lower())]
        if len(matches) != 1:
            raise click.ClickException(
                f"{'More than one' if matches else 'No'} set-aside message has an id that begins "
                f"with {quoted(typed)}. See `compass ops set-aside`."
            )
        chosen.update(matches)
    return list(chosen) or found


def _outcome(console: Console, chosen: list[SetAside], deadline: float) -> tuple[int, int]:
    """How many failed again, and how many had not been tried by the deadline."""
    before = {each.message_id: each.attempts for each in chosen}
    while True:
        left = [each for each in _find(console) if each.message_id in before]
        untried = sum(each.attempts == before[each.message_id] for each in left)
        if not untried or time.monotonic() >= deadline:
            return len(left) - untried, untried
        time.sleep(_POLL_SECONDS)
