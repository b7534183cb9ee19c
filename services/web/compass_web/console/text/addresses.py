"""Finds the web addresses that are written bare in a text."""

import re

# Brackets belong to an address only in pairs. Chinese and Japanese end one with their punctuation.
_PART = r"[^\s<>()\[\]`\u3001-\u3011\uff01\uff09\uff0c\uff1b]"
ADDRESS = re.compile(
    rf"(?<![a-z0-9])https?://(?:{_PART}|\({_PART}*+\)|\[{_PART}*+\])++", re.IGNORECASE
)
# What ends the sentence, and not the address.
PUNCTUATION = ".,;:!?'\"\u2019\u201d"


def split_at_addresses(text: str) -> list[str]:
    """Every second part is an address."""
    parts, done = [], 0
    for found in ADDRESS.finditer(text):
        address = found[0].rstrip(PUNCTUATION)
        parts += [text[done : found.start()], address]
        done = found.start() + len(address)
    return [*parts, text[done:]]
