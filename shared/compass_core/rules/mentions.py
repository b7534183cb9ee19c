"""Finds the @mentions in a message's text, which is CommonMark.

The text is first reduced to its prose, then addresses are blanked, and what is left is scanned.
No pattern here can retry a stretch of text, so the time taken follows the length.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

import pyromark

from compass_core.rules.handles import parse_reference

# Stands for markup inside a word: it ends a handle, but not an address.
_SEAM = "*"
_EMPHASIS = ("Emphasis", "Strong")

_HTML_CODE_OR_QUOTE = re.compile(r"<(code|pre|blockquote)[\s>].*?(?:</\1>|\Z)", re.I | re.S)
_HTML_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
# Chinese and Japanese put no space after an address, so their punctuation ends one too.
_BARE_URL = re.compile(r"(?:://|(?<![\w@./-])www\.)[^\s<>\u3001\u3002\uff01\uff0c\uff1b]*+", re.I)
_EMAIL = re.compile(r"(?<![\w.+%-])[._+%-]*+[^\W_][\w.+%-]*+@(?:[\w-]++\.)+[a-zA-Z]{2,}")
_CANDIDATE = re.compile(r"(?<![/\\])@([\w.-]++(?:/[\w.-]++)*+)")


def mentions_in(texts: Iterable[str]) -> set[str]:
    """Each mention as a lower-case `name` or `owner/name`, whether or not it names anyone."""
    return {mention for text in texts if "@" in text for mention in _scan("".join(_prose(text)))}


def _scan(prose: str) -> Iterator[str]:
    prose = _EMAIL.sub(" ", _BARE_URL.sub(" ", prose))
    for match in _CANDIDATE.finditer(prose):
        start, end = match.span()
        if _is_in_word(prose[start - 1 : start]):
            continue
        # A combining mark changes the letter before it, and no handle has such a letter.
        if _is_in_word(prose[end : end + 1]):
            continue
        if reference := parse_reference(match[1].rstrip("./_-")):
            yield str(reference)


def _is_in_word(character: str) -> bool:
    if character in ("", "\ufe0f", "\u20e3"):  # These two marks finish an emoji, not a letter.
        return False
    return character.isalnum() or unicodedata.category(character).startswith("M")


def _prose(text: str) -> Iterator[str]:
    """The text as a reader sees it, without code, quotes, link addresses and escaped `@`."""
    source = text.encode()
    # For each open element, whether it is left out.
    silent = [False]
    html_lines: list[str] = []
    in_html_code = False
    event: Any
    for event, span in pyromark.events_with_range(text):
        match event:
            case {"Start": tag}:
                silent.append(silent[-1] or _is_silent(tag))
                yield _SEAM if tag in _EMPHASIS else " "
            case {"End": tag}:
                silent.pop()
                in_html_code = in_html_code and len(silent) > 1
                if html_lines:
                    yield _HTML_TAG.sub(" ", _HTML_CODE_OR_QUOTE.sub(" ", "".join(html_lines)))
                    html_lines.clear()
                yield _SEAM if tag in _EMPHASIS else " "
            case {"Html": line} if not silent[-1]:
                html_lines.append(line)
            case {"InlineHtml": tag} if tag.lower() in ("<code>", "</code>"):
                in_html_code = tag.lower() == "<code>"
                yield " "
            case {"Text": piece} if not silent[-1] and not in_html_code:
                start = span["start"]
                # An escape or an entity always starts a piece of its own.
                if piece.startswith("@") and (
                    source[start : start + 1] != b"@" or source[start - 1 : start] == b"\\"
                ):
                    yield "\\"
                yield piece
            case _:
                yield " "


def _is_silent(tag: Any) -> bool:
    match tag:
        case {"BlockQuote": _} | {"CodeBlock": _} | {"Link": {"link_type": "Autolink" | "Email"}}:
            return True
    return False
