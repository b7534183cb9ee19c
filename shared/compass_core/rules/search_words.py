"""Cuts texts and queries into the same words, for PostgreSQL to stem and to match.

Its own parser keeps a path or an address whole, skips markup, and cannot cut Chinese. So it is
handed only letters and digits, with spaces between them.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import regex

from compass.names import HYPHENS
from compass_core.errors import InvalidArgument
from compass_core.rules.names import check_label
from compass_core.rules.scripts import UNSPACED

# Keeps the words of any text below PostgreSQL's limit of 1 MB for a tsvector.
MOST_SEARCHABLE_CHARACTERS = 64_000
_MOST_QUERY_CHARACTERS = 1_000
# PostgreSQL keeps 16,383 places in a text, and 256 for each stem, which several words may share.
_MOST_PLACES = 16_000
_MOST_PLACES_OF_WORD = 128
# Joins words into a mark that is neither stemmed nor dropped, as it holds a digit.
_JOINT = "0z0"

# What PostgreSQL's English dictionary drops.
STOP_WORDS = frozenset(
    """a about above after again against all am an and any are as at be because been before being
    below between both but by can did do does doing don down during each few for from further had
    has have having he her here hers herself him himself his how i if in into is it its itself just
    me more most my myself no nor not now of off on once only or other our ours ourselves out over
    own s same she should so some such t than that the their theirs them themselves then there these
    they this those through to too under until up very was we were what when where which while who
    whom why will with you your yours yourself yourselves""".split()  # noqa: SIM905
)

# Accents, the vowel points of Hebrew and Arabic, and what is invisible.
_IGNORED = regex.compile(
    r"[[\u0300-\u036f\u0640\p{Cf}\p{Variation_Selector}][[\u0590-\u06ff]&&\pM]]+", regex.V1
)
_AS_ASCII = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
    | dict.fromkeys(HYPHENS + "_", "-")
)
_VERSION_MARK = re.compile(r"v(?<![a-z0-9]v)(?=[0-9]{1,9}\.[0-9])")
_ASCII_WORD = re.compile(r"[a-z0-9]{1,200}")
_JOINED = re.compile(r"\b([a-z0-9]{1,200}+)(?=[-./:=@\\]++([a-z0-9]{1,200}))", re.ASCII)
# Several times quicker to look for.
_MAY_JOIN = re.compile(r"[-./:=@\\][a-z0-9]")
_WORD = regex.compile(
    rf"([[{UNSPACED}]&&[\pL\pM\pN]]+)|[[\pL\pM\pN]--[{UNSPACED}]]{{1,200}}", regex.V1
)
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]").fullmatch
_QUOTES = str.maketrans(dict.fromkeys("“”„‟«»「」『』\uff02", '"'))
_TERM = re.compile(r'(-(?!-))?(?:"([^"]*)"?|([^\s"]+))')
_SHORT_HASH = re.compile(r"(?=.*[0-9])(?=.*[a-f])[0-9a-f]{7,}")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019]s$")


def indexed_text(text: str) -> str:
    """For `to_tsvector('english', ...)`."""
    words = _words(plain := _plain(text))
    marks = _pairs(plain, words)
    if len(words) > _MOST_PLACES:
        marks.add(_JOINT)
    elif len(words) > _MOST_PLACES_OF_WORD:
        marks.update(
            _JOINT + each for each, n in Counter(words).items() if n > _MOST_PLACES_OF_WORD
        )
    return " ".join([*words, *marks])


def parsed_query(typed: str) -> str:
    """For `to_tsquery('english', ...)`: from words, "phrases", OR and -word."""
    if not typed.strip():
        raise InvalidArgument("The query is blank. Give at least one word.")
    check_label(typed, "query", _MOST_QUERY_CHARACTERS)
    choices: list[list[str]] = [[]]
    for minus, phrase, word in _TERM.findall(typed.translate(_QUOTES)):
        if word.lower() == "or" and not minus:
            choices.append([])
        elif term := _in_a_row(phrase or _POSSESSIVE.sub("", word)):
            choices[-1].append(f"!({term})" if minus else f"({term})")
    # Common words alone can only be meant as a phrase.
    return " | ".join(" & ".join(terms) for terms in choices if terms) or _in_a_row(typed)


def _in_a_row(text: str) -> str:
    words = _words(plain := _plain(text))
    operands = [f"'{each}'" for each in words]
    if words and _IS_UNSPACED(words[-1]):
        # In a text, this character may well be paired with the next.
        if len(words) > 1 and len(words[-2]) == 2 and words[-2][1] == words[-1]:
            del words[-1], operands[-1]
        else:
            operands[-1] += ":*"
    elif len(words) == 1 and _SHORT_HASH.fullmatch(words[0]):
        operands[0] += ":*"
    needed = [f"'{each}'" for each in sorted(_pairs(plain, words))]
    rare = {
        word: each for word, each in zip(words, operands, strict=True) if word not in STOP_WORDS
    }
    if len(rare) > 1 or len(words) > len(rare) > 0:
        # Where places were lost, it is enough that the words are there.
        lost = " | ".join(f"'{_JOINT}{each}'" for each in ("", *rare))
        needed.append(f"({' <-> '.join(operands)} | {' & '.join(rare.values())} & ({lost}))")
    else:
        needed += rare.values()
    return " & ".join(needed)


def _plain(text: str) -> str:
    """Without case or accents, and no longer than is searchable."""
    text = text[:MOST_SEARCHABLE_CHARACTERS]
    if text.isascii():
        return text.lower().replace("_", "-")
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare)[:MOST_SEARCHABLE_CHARACTERS].translate(_AS_ASCII)


def _words(plain: str) -> list[str]:
    """Where a script has no spaces, each character stands with the next, and the last alone."""
    plain = _VERSION_MARK.sub("", plain)
    if plain.isascii():
        return _ASCII_WORD.findall(plain)
    words: list[str] = []
    for match in _WORD.finditer(plain):
        run = match[1]
        words += (run[at : at + 2] for at in range(len(run))) if run else [match[0]]
    return words


def _pairs(plain: str, words: Sequence[str]) -> set[str]:
    """Stop words count where two stand in a row, or where one is part of a name like `is_open`."""
    in_a_row = [(a, b) for a, b in pairwise(words) if a in STOP_WORDS and b in STOP_WORDS]
    names = _JOINED.findall(plain) if _MAY_JOIN.search(plain) else []
    joined = [pair for pair in names if not STOP_WORDS.isdisjoint(pair)]
    return set(map(_JOINT.join, in_a_row + joined))
