"""The one Markdown parser, for whatever must agree on how a text reads."""

from collections.abc import Iterator
from typing import Any

import pyromark

# Layout alone: what is prose, and so what is a mention, is settled by CommonMark.
_EXTENSIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH


def parse(text: str, *, extended: bool = False) -> Iterator[tuple[Any, int]]:
    """pyromark's events. Those that carry text come with the index at which it begins."""
    source, options = text.encode(), _EXTENSIONS if extended else pyromark.Options(0)
    index = offset = 0
    for event, span in pyromark.events_with_range(text, options=options):
        if "Text" in event or "Html" in event or "InlineHtml" in event:
            index += len(source[offset : span["start"]].decode())
            offset = span["start"]
        yield event, index
