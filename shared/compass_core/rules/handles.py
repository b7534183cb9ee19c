"""What a handle may be, and how one is read when it is looked up."""

import re
from collections.abc import Iterable, Sized
from string import ascii_letters, digits
from typing import NamedTuple

from compass.names import HYPHENS
from compass_core.errors import InvalidArgument, NotFound
from compass_core.rules.names import check_label, quoted
from compass_core.settings import Limits

RESERVED_HANDLES = frozenset({"compass", "everyone", "agents", "users", "parent", "reports"})
# Ends the handle of every service and of nothing else, so that none can pass for a person.
SERVICE_SUFFIX = ".service"

_HANDLE = re.compile(r"[a-z0-9][a-z0-9._-]*+(?<![._-])")
# Ends a mention, so no new handle may hold it.
ELLIPSIS = "..."
_FULL_WIDTH = 0xFEE0
# One character for one, so that indexes into the text still hold.
AS_ASCII = str.maketrans(
    {chr(ord(each) + _FULL_WIDTH): each for each in ascii_letters + digits + "@._/"}
    | dict.fromkeys(HYPHENS, "-")
)


class Reference(NamedTuple):
    # Empty for a bare name.
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}" if self.owner else self.name


def check_spelling(text: str, what: str, limits: Limits) -> None:
    check_label(text, what, limits.max_handle_length)
    if not _HANDLE.fullmatch(text):
        raise InvalidArgument(
            f"{quoted(text)} is not a valid {what}. Use lower-case letters, digits, '.', '_' and "
            "'-', and start and end with a letter or digit."
        )


def check_new_handle(handle: str, limits: Limits) -> None:
    check_spelling(handle, "handle", limits)
    if handle in RESERVED_HANDLES:
        raise InvalidArgument(f"The handle {quoted(handle)} is reserved. Choose another.")
    if ELLIPSIS in handle:
        raise InvalidArgument(f"{quoted(handle)} has three dots, which would end a mention of it.")
    if handle.endswith(SERVICE_SUFFIX):
        raise InvalidArgument(
            f"{quoted(handle)} ends in {SERVICE_SUFFIX}, which is for services. Choose another."
        )


def check_handle_count(limits: Limits, *fields: Sized) -> None:
    count = sum(map(len, fields))
    if count > limits.max_handles_per_request:
        raise InvalidArgument(
            f"The request has {count} handles; the limit is {limits.max_handles_per_request}. "
            "Split it into several requests."
        )


def parse_reference(typed: str) -> Reference | None:
    """Read `name` or `owner/name`. None if it cannot name anyone."""
    text = typed.strip().translate(AS_ASCII).removeprefix("@")
    parts = text.lower().split("/", 2)
    # Asked of the text as typed, because some other letters have an ASCII lower case.
    if not text.isascii() or len(parts) > 2 or not all(map(_HANDLE.fullmatch, parts)):
        return None
    return Reference(parts[0] if len(parts) == 2 else "", parts[-1])


def unknown_handles(misses: Iterable[str], what: str) -> NotFound:
    listed = ", ".join(map(quoted, dict.fromkeys(misses)))
    return NotFound(
        f"No {what} was found for {listed}. Check the spelling: an agent is `name` or `owner/name`."
    )
