"""`--data` and `--file`."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from compass_cli.common.typed_text import option_text, optional_text, required_text

Command = TypeVar("Command", bound=Callable[..., Any])

_STDIN = "/dev/stdin"


def _data(ctx: click.Context, param: click.Parameter, typed: str | None) -> object:
    if (text := option_text(ctx, param, typed)) is None:
        return None
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(
            f"""It is not JSON: {error}. Quote it for the shell, as in --data '{{"n": 1}}'."""
        ) from None
    return value


data_option = click.option(
    "--data",
    metavar="JSON",
    callback=_data,
    is_eager=True,
    help="A value for programs, or - to read it from standard input.",
)


def attachment_options(command: Command) -> Command:
    """They give `data` and `files`."""
    files = click.option(
        "--file",
        "files",
        metavar="PATH",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, allow_dash=True),
        callback=lambda _ctx, _param, paths: [_STDIN if each == "-" else each for each in paths],
        is_eager=True,
        help="A file to send along, or - for standard input. Repeat it for more.",
    )
    return data_option(files(command))


def text_beside_attachments(
    ctx: click.Context, param: click.Parameter, words: tuple[str, ...]
) -> str:
    """With data or a file, words are optional."""
    files = ctx.params.get("files", ())
    if not words and _STDIN in files:
        return ""
    is_needed = ctx.params["data"] is None and not files
    return (required_text if is_needed else optional_text)(ctx, param, words)
