"""Rules for the free text that names or labels something."""

from compass.names import fold
from compass_core.errors import InvalidArgument
from compass_core.settings import Limits

HOME_TOPIC = "general"
DM_GROUP = "__dm__"
COORDINATION_GROUP = "__coordination__"
RESERVED_GROUPS = frozenset({DM_GROUP, COORDINATION_GROUP})

# Even at four bytes a character, a label fits in an index entry.
_MOST_LABEL_CHARACTERS = 256
_MOST_QUOTED_CHARACTERS = 140


def quoted(text: str) -> str:
    """What a caller typed, made safe and short enough for an error."""
    ellipsis = "..." if len(text) > _MOST_QUOTED_CHARACTERS else ""
    return repr(text[:_MOST_QUOTED_CHARACTERS]) + ellipsis


def refuse_nul(text: str, what: str) -> None:
    if "\0" in text:
        raise InvalidArgument(f"The {what} contains a NUL character (U+0000). Remove it.")


def check_label(text: str, what: str, most: int = _MOST_LABEL_CHARACTERS) -> None:
    refuse_nul(text, what)
    if len(text) > most:
        raise InvalidArgument(
            f"The {what} has {len(text)} characters; the limit is {most}. Shorten it."
        )


def distinct_name(wanted: str, channel_id: str, limits: Limits) -> str:
    """For a channel that the server names, when the name it wants is taken or too long."""
    suffix = f"-{channel_id[-8:]}"
    return wanted[: max(limits.max_name_length - len(suffix), 1)] + suffix


def stored_fold(name: str) -> str | None:
    """For `channels.folded_name`."""
    return folded if (folded := fold(name)) != name else None


def clean_name(text: str, what: str, limits: Limits) -> str:
    """The name of a channel, topic or group, without surrounding spaces."""
    name = text.strip()
    if not fold(name):
        raise InvalidArgument(f"The {what} is blank. Give it at least one character.")
    check_label(name, what, limits.max_name_length)
    return name


def clean_place_name(text: str, what: str, limits: Limits) -> str:
    """The name of a channel or a group, which must not pass for an agent's."""
    name = clean_name(text, what, limits)
    if fold(name).startswith("@"):
        raise InvalidArgument(
            f"The {what} {quoted(name)} starts with `@`, which names an agent. Leave that out."
        )
    return name
