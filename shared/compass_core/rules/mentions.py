"""Finds the @mentions in a message's text, which is CommonMark.

The text is first reduced to its prose, then addresses are blanked, and what is left is scanned.
No pattern here can retry a stretch of text, so the time taken follows the length.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import regex

from compass_core.rules import markdown
from compass_core.rules.handles import AS_ASCII, ELLIPSIS, parse_reference
from compass_core.rules.scripts import UNSPACED

SIGN = "@"
WIDE_SIGN = "\uff20"
# Stands for markup inside a word: it ends a handle, but not an address.
_SEAM = "*"
_EMPHASIS = ("Emphasis", "Strong")

_HTML_CODE_OR_QUOTE = re.compile(r"<(code|pre|blockquote)[\s>].*?(?:</\1>|\Z)", re.I | re.S)
_HTML_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
# Chinese and Japanese put no space after an address, so their punctuation ends one too.
_BARE_URL = re.compile(
    r"(?:://|(?<![\w@./-])www\.)[^\s<>\u3001-\u3011\uff01\uff09\uff0c\uff1b]*+", re.I
)
_EMAIL = re.compile(r"(?<![\w.+%-])[._+%-]*+[^\W_][\w.+%-]*+@(?:[\w-]++\.)+[a-zA-Z]{2,}")
# What the hyphen key gives in Japanese.
_LENGTH_MARK = re.compile(r"(?<=[a-zA-Z0-9])[\u30fc\uff70](?=[a-zA-Z0-9])")
_ELLIPSIS = re.compile(re.escape(ELLIPSIS) + "+")
_UNSPACED_WORDS = regex.compile(f"[{UNSPACED}]+")
# An invisible character inside a handle does not end it. One right after the sign disarms it.
_CANDIDATE = regex.compile(
    r"(?<!\\)@([\pL\pN][\pL\pN\p{Cf}._-]*+(?:/[\pL\pN._-][\pL\pN\p{Cf}._-]*+)*+)"
)
_INVISIBLE = regex.compile(r"\p{Cf}+")
_TRAILING = regex.compile(r"(?r)[\p{Cf}./_-]*+\Z")
# A line of a quote has its mark before anything but the markers of lists.
_LINE_START = re.compile(r"(?:\A|[\r\n])([-+*.)\d \t]*+>)?")


class Mention(NamedTuple):
    # A lower-case `name` or `owner/name`, whether or not it names anyone.
    name: str
    # The index of its `@` in the text.
    start: int
    length: int


def may_mention(text: str) -> bool:
    return SIGN in text or WIDE_SIGN in text


def mentions_in(texts: Iterable[str]) -> set[str]:
    return {mention.name for text in texts for mention in find_mentions(text)}


def find_mentions(text: str) -> Iterator[Mention]:
    if not may_mention(text):
        return
    pieces = list(_prose(text))
    skipped, prose = _around_signs("".join(piece for piece, _ in pieces))
    offsets = list(accumulate((len(piece) for piece, _ in pieces), initial=-skipped))
    prose = _LENGTH_MARK.sub("-", prose.translate(AS_ASCII))
    for pattern in _BARE_URL, _UNSPACED_WORDS, _ELLIPSIS, _EMAIL:
        prose = _blank(pattern, prose)
    mention_end = -2
    for match in _CANDIDATE.finditer(prose):
        start, end = match.span()
        before = prose[start - 1 : start]
        # After a slash it is part of a path, unless the slash parts two mentions.
        if _is_in_word(before) or (before == "/" and start - 1 != mention_end):
            continue
        # A combining mark changes the letter before it, and no handle has such a letter.
        if _is_in_word(prose[end : end + 1]):
            continue
        typed = _TRAILING.sub("", match[1], count=1)
        if reference := parse_reference(_INVISIBLE.sub("", typed)):
            number, mention_end = bisect_right(offsets, start) - 1, end
            in_text = pieces[number][1] + start - offsets[number]
            yield Mention(str(reference), in_text, len(SIGN + typed))


def _around_signs(prose: str) -> tuple[int, str]:
    """From the first word that has a sign to the last, and its index. No pattern spans a space."""
    prose = prose.replace(WIDE_SIGN, SIGN)
    start, end = prose.rfind(" ", 0, prose.find(SIGN)) + 1, prose.find(" ", prose.rfind(SIGN))
    return start, prose[start : end if end >= 0 else None]


def _blank(pattern: re.Pattern[str] | regex.Pattern[str], text: str) -> str:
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
    quotes, is_marked = 0, _marked_as_quote(text)
    for event, start in markdown.parse(text):
        match event:
            case {"Start": tag}:
                silent.append(silent[-1] or _is_silent(tag))
                quotes += "BlockQuote" in tag
                yield _SEAM if tag in _EMPHASIS else " ", start
            case {"End": tag}:
                silent.pop()
                quotes -= "BlockQuote" in tag
                in_html_code = in_html_code and len(silent) > 1
                if html_lines:
                    yield from _prose_of_html(html_lines)
                    html_lines.clear()
                yield _SEAM if tag in _EMPHASIS else " ", start
            case {"Html": line} if not (silent[-1] or quotes):
                html_lines.append((line, start))
            case {"InlineHtml": tag} if tag.lower() in ("<code>", "</code>"):
                in_html_code = tag.lower() == "<code>"
                yield " ", start
            case {"Text": _} if quotes and is_marked(start):
                yield " ", start
            case {"Text": piece} if not silent[-1] and not in_html_code:
                # An escape or an entity always starts a piece of its own.
                if piece.startswith((SIGN, WIDE_SIGN)) and (
                    text[start] != piece[0] or text[start - 1 : start] == "\\"
                ):
                    yield "\\", start
                yield piece, start
            case _:
                yield " ", start


def _marked_as_quote(text: str) -> Callable[[int], bool]:
    """By index. CommonMark runs a quote on into the next line, which its author did not mark."""
    lines = [(each.start(), each[1] is not None) for each in _LINE_START.finditer(text)]
    return lambda index: lines[bisect_right(lines, (index, True)) - 1][1]


def _prose_of_html(lines: list[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    prose = _blank(_HTML_TAG, _blank(_HTML_CODE_OR_QUOTE, "".join(line for line, _ in lines)))
    offset = 0
    for line, start in lines:
        yield prose[offset : offset + len(line)], start
        offset += len(line)


def _is_silent(tag: Any) -> bool:
    match tag:
        case {"CodeBlock": _} | {"Link": {"link_type": "Autolink" | "Email"}}:
            return True
    return False
