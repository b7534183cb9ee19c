"""The text of a message, from the arguments or from standard input."""

import sys

import click

from compass_cli.common.output import hint

# Above any limit that a server can be given, so an endless input is refused and not hoarded.
_MOST_INPUT_BYTES = 3 * 1024 * 1024


def message_text(_ctx: click.Context, _param: click.Parameter, words: tuple[str, ...]) -> str:
    """Read before the event loop starts, which would keep Ctrl-C from interrupting it."""
    text = " ".join(words) if words not in ((), ("-",)) else _standard_input()
    if not text.strip():
        raise click.UsageError("There is nothing to post. Give the text, or pipe it in.")
    return text


def _standard_input() -> str:
    if sys.stdin.isatty():
        hint("Type the message, then press Ctrl-D.")
    data = sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1)
    if len(data) > _MOST_INPUT_BYTES:
        raise click.ClickException("The input is too long for a message. Split it into several.")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.ClickException("The input is not UTF-8 text. Convert it first.") from None
