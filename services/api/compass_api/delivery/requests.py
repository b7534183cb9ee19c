"""Checks the fields that the unary RPCs and the stream's frames have in common."""

from collections.abc import Sequence

from compass_core.errors import InvalidArgument
from compass_core.ids import NO_ID
from compass_core.mail.offers import Budget
from compass_core.rules.message_ids import named_messages
from compass_core.settings import Settings


def budget(settings: Settings, max_messages: int, max_bytes: int) -> Budget:
    return Budget(
        min(max_messages or settings.max_batch_messages, settings.max_batch_messages),
        min(max_bytes or settings.max_batch_bytes, settings.max_batch_bytes),
    )


def lease_seconds(settings: Settings, asked: int) -> int:
    if asked > settings.max_lease_seconds:
        raise InvalidArgument(
            f"A lease of {asked} s is over the limit of {settings.max_lease_seconds} s. "
            "Take a shorter one and renew it."
        )
    return asked or settings.default_lease_seconds


def message_ids(settings: Settings, asked: Sequence[str]) -> frozenset[str]:
    """The well-formed ids. The others are unknown like any other, and so do nothing."""
    return named_messages(settings, asked) - {NO_ID}
