"""Results are one line of JSON, so whatever anybody wrote stays inside a string."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from mcp import types

Result = dict[str, Any]

# Well under what coding agents accept from one tool call.
MOST_LIST_CHARACTERS = 24_000

# JSON lets these through, yet they break a line, reorder one or hide text.
_DECEPTIVE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


def encode(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _DECEPTIVE.sub(lambda found: json.dumps(found[0])[1:-1], text)


def call_result(result: Result, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=encode(result))],
        structured_content=result,
        is_error=is_error,
    )


def compact(**fields: object) -> Result:
    """Leaves out whatever is empty, false or zero."""
    return {name: value for name, value in fields.items() if value}


def fitting(items: Iterable[Result]) -> list[Result]:
    """As many from the start as one result can hold, and always the first."""
    kept: list[Result] = []
    size = 0
    for item in items:
        size += len(encode(item))
        if kept and size > MOST_LIST_CHARACTERS:
            break
        kept.append(item)
    return kept


def page(name: str, items: Sequence[Result], offset: int, total: int) -> Result:
    """`items` begin at `offset` in a list of `total`."""
    kept = fitting(items)
    end = offset + len(kept)
    return {name: kept, **compact(nextOffset=end if end < total else 0)}


def excerpt(name: str, text: str, most: int, offset: int = 0) -> Mapping[str, object]:
    shown = text[offset : offset + most]
    return {name: shown, **compact(charactersLeft=max(len(text) - offset - len(shown), 0))}


def timestamp(unix_ms: int) -> str:
    return datetime.fromtimestamp(unix_ms // 1_000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
