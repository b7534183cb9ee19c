"""Finds the @mentions in a message's text, which is CommonMark.

The text is first reduced to its prose, then addresses are blanked, and what is left is scanned.
No pattern here can retry a stretch of text, so the time taken follows the length.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from compass_core.rules import markdown
from compass_core.rules.handles import parse_reference

SIGN = "@"
# Stands for markup inside a word: it ends a handle, but not an address.
_SEAM = "*"
_EMPHASIS = ("Emphasis", "Strong")

_HTML_CODE_OR_QUOTE = re.compile(r"<(code|pre|blockquote)[\s>].*?(?:</\1>|\Z)", re.I | re.S)
_HTML_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
# Chinese and Japanese put no space after an address, so their punctuation ends one too.
_BARE_URL = re.compile(r"(?:://|(?<![\w@./-])www\.)[^\s<>\u3001\u3002\uff01\uff0c\uff1b]*+", re.I)
_EMAIL = re.compile(r"(?<![\w.+%-])[._+%-]*+[^\W_][\w.+%-]*+@(?:[\w-]++\.)+[a-zA-Z]{2,}")
_CANDIDATE = re.compile(r"(?<![/\\])@([\w.-]++(?:/[\w.-]++)*+)")


class Mention(NamedTuple):
    # A lower-case `name` or `owner/name`, whether or not it names anyone.
    name: str
    # The index of its `@` in the text.
    start: int
    length: int


def may_mention(text: str) -> bool:
    return SIGN in text


def mentions_in(texts: Iterable[str]) -> set[str]:
    return {mention.name for text in texts for mention in find_mentions(text)}


def find_mentions(text: str) -> Iterator[Mention]:
    if not may_mention(text):
        return
    pieces = list(_prose(text))
    offsets = [0, *accumulate(len(piece) for piece, _ in pieces)]
    prose = _blank(_EMAIL, _blank(_BARE_URL, "".join(piece for piece, _ in pieces)))
    for match in _CANDIDATE.finditer(prose):
        start, end = match.span()
        if _is_in_word(prose[start - 1 : start]):
            continue
        # A combining mark changes the letter before it, and no handle has such a letter.
        if _is_in_word(prose[end : end + 1]):
            continue
        if reference := parse_reference(typed := match[1].rstrip("./_-")):
            number = bisect_right(offsets, start) - 1
            in_text = pieces[number][1] + start - offsets[number]
            yield Mention(str(reference), in_text, len(SIGN + typed))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _is_in_word(character: str) -> bool:
    if character in ("", "\ufe0f", "\u20e3"):  # These two marks finish an emoji, not a letter.
        return False
    return character.isalnum() or unicodedata.category(character).startswith("M")


def _prose(text: str) -> Iterator[tuple[str, int]]:
    """What a reader sees, without code, quotes, link addresses and escaped `@`, and from where."""
    # For each open element, whether it is left out.
    silent = [False]
    html_lines: list[tuple[str, int]] = []
    in_html_code = False
    for event, start in markdown.parse(text):
        match event:
            case {"Start": tag}:
                silent.append(silent[-1] or _is_silent(tag))
                yield _SEAM if tag in _EMPHASIS else " ", start
            case {"End": tag}:
                silent.pop()
                in_html_code = in_html_code and len(silent) > 1
                if html_lines:
                    yield from _prose_of_html(html_lines)
                    html_lines.clear()
                yield _SEAM if tag in _EMPHASIS else " ", start
            case {"Html": line} if not silent[-1]:
                html_lines.append((line, start))
            case {"InlineHtml": tag} if tag.lower() in ("<code>", "</code>"):
                in_html_code = tag.lower() == "<code>"
                yield " ", start
            case {"Text": piece} if not silent[-1] and not in_html_code:
                # An escape or an entity always starts a piece of its own.
                if piece.startswith(SIGN) and (
                    text[start] != SIGN or text[start - 1 : start] == "\\"
                ):
                    yield "\\", start
                yield piece, start
            case _:
                yield " ", start


def _prose_of_html(lines: list[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    prose = _blank(_HTML_TAG, _blank(_HTML_CODE_OR_QUOTE, "".join(line for line, _ in lines)))
    offset = 0
    for line, start in lines:
        yield prose[offset : offset + len(line)], start
        offset += len(line)


def _is_silent(tag: Any) -> bool:
    match tag:
        case {"BlockQuote": _} | {"CodeBlock": _} | {"Link": {"link_type": "Autolink" | "Email"}}:
            return True
    return False
