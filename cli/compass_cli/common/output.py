"""Everything that the client commands print. What users wrote stays inert text."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message as Proto

from compass.names import author_name
from compass.v1 import comms_pb2
from compass_client import asks_of, text_of

# Control characters but the tab, line separators, and the marks that reorder text.
_UNSAFE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def inert(text: str) -> str:
    """One line that cannot move the cursor, recolour the terminal or start another line."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(line: str) -> None:
    click.echo(inert(line))


def hint(line: str) -> None:
    """For the person at the terminal, so it stays out of pipes."""
    click.echo(inert(line), err=True)


def as_dict(proto: Proto, **extra: object) -> dict[str, Any]:
    fields = MessageToDict(
        proto, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    # Protobuf's JSON quotes 64-bit integers, which no timestamp or revision needs.
    numbers = ("_unix_ms", "revision")
    return fields | {name: int(n) for name, n in fields.items() if name.endswith(numbers)} | extra


def with_numbers(proto: Proto) -> dict[str, Any]:
    """As `as_dict`, for a message that is full of counts."""
    return MessageToDict(
        proto,
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
        unquote_int64_if_possible=True,
    )


def say_json(value: object) -> None:
    click.echo(json.dumps(value))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = [header, *([inert(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def enum_word(enum: Any, value: int) -> str:
    """`write` for GRANT_LEVEL_WRITE."""
    return str(enum.Name(value)).rpartition("_")[2].lower()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def local_time(unix_ms: int) -> str:
    return f"{datetime.fromtimestamp(unix_ms / 1_000):%Y-%m-%d %H:%M:%S}"


def say_message(message: comms_pb2.Message, place: str, notes: Sequence[str] = ()) -> None:
    """The text is indented, so that it cannot pass for the heading of another message."""
    when = local_time(message.at_unix_ms)
    heading = f"{when}  {message.id}  @{author_name(message)} in {place}"
    notes = [*notes, *map(_ask_note, asks_of(message))]
    if message.streaming:
        notes.append("streaming")
    if message.reply_to_message_id:
        notes.append(f"reply to {message.reply_to_message_id}")
    if message.is_request:
        notes.append("request")
    if message.late:
        notes.append("late")
    if message.reminder:
        notes.append("reminder")
    if message.deadline_unix_ms:
        notes.append(f"deadline {local_time(message.deadline_unix_ms)}")
    if message.edited_message_id:
        notes.append(f"edit of {message.edited_message_id}")
    if message.interrupted:
        notes.append("interrupted")
    if any(block.HasField("ask_answer") for block in message.blocks):
        notes.append("answer")
    if notes:
        heading += f"  [{', '.join(notes)}]"
    lines = re.split(r"\r?\n", text_of(message, attachments=True))
    click.echo(
        "\n".join([click.style(inert(heading), bold=True), *(f"  {inert(x)}" for x in lines)])
    )


def _ask_note(ask: comms_pb2.Ask) -> str:
    if ask.answered:
        return "answered"
    return f"open ask {ask.ask_id}" + (" for a person" if ask.human_approval else "")
