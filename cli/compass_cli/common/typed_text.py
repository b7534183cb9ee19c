"""The one rule for a command's text: its words, or else standard input."""

import re
import sys
from difflib import get_close_matches

import click

from compass_cli.common.output import hint

# Far above any limit that a server can be given, so an endless input is refused and not hoarded.
_MOST_INPUT_MIB = 32
_OPTION = re.compile(r"--?[A-Za-z][\w-]*(=\S*)?")


class TakesText(click.Command):
    """An argument that begins with a dash is text, unless it has the shape of an option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            name: not each.is_flag
            for each in self.get_params(ctx)
            if isinstance(each, click.Option)
            for name in (*each.opts, *each.secondary_opts)
        }
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for arg in rest:
            name, equals, _ = arg.partition("=")
            if arg == "--":
                words += rest
            elif takes_value.get(arg):
                if (value := next(rest, None)) is None:
                    raise click.UsageError(f"Option {arg!r} requires an argument.", ctx)
                options += arg, value
            elif (
                arg in takes_value
                or self.looks_like_option(arg)
                or (
                    equals
                    and _OPTION.fullmatch(name)
                    and get_close_matches(name, takes_value, 1, 0.75)
                )
            ):
                options.append(arg)
            else:
                words.append(arg)
        try:
            return super().parse_args(ctx, [*options, "--", *words])
        except click.NoSuchOption as error:
            cure = "If it is part of the text, put `--` before the text."
            raise click.UsageError(f"{error.format_message()} {cure}", ctx) from None

    def looks_like_option(self, arg: str) -> bool:
        return _OPTION.fullmatch(arg) is not None


class TakesQuery(TakesText):
    """`-word` is part of a query."""

    def looks_like_option(self, arg: str) -> bool:
        return arg.startswith("--") and super().looks_like_option(arg)


def required_text(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> str:
    """Read before the event loop starts, which would keep Ctrl-C from interrupting it."""
    text = " ".join(words) if words not in ((), ("-",)) else _standard_input()
    if not text.strip():
        what = param.human_readable_name.lower()
        raise click.UsageError(f"There is no {what}. Give it as arguments, or pipe it in.")
    return text


def optional_text(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> str:
    """For a command that has a meaning without text. What is piped in is never ignored."""
    if words:
        return required_text(ctx, param, words)
    piped = "" if sys.stdin is None or sys.stdin.isatty() else _standard_input()
    return piped if piped.strip() else ""


def option_text(_ctx: click.Context, _param: click.Parameter, typed: str | None) -> str | None:
    return _standard_input() if typed == "-" else typed


def _standard_input() -> str:
    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        hint("Type the text, then press Ctrl-D.")
    data = sys.stdin.buffer.read((_MOST_INPUT_MIB << 20) + 1)
    if len(data) > _MOST_INPUT_MIB << 20:
        raise click.ClickException(
            f"The input is over {_MOST_INPUT_MIB} MiB; the limit of a text is 256 KiB by default, "
            "and 2 MiB at most. Split it."
        )
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.ClickException("The input is not UTF-8 text. Convert it first.") from None
