"""Hides from the Markdown parser the signs by which it would swallow what somebody wrote.

Each sign is swapped for one character, so every index into the text still holds.
"""

import re

from compass_web.console.text.addresses import ADDRESS, PUNCTUATION

_EMPHASIS = "_*~"
# Unicode keeps these for a program's own use.
_MASKS = dict(zip(f"{_EMPHASIS}:", "\ufdd0\ufdd1\ufdd2\ufdd3", strict=True))
_UNMASKED = str.maketrans({mask: sign for sign, mask in _MASKS.items()})
_UNESCAPED_EMPHASIS = re.compile(rf"(?<!\\)[{_EMPHASIS}]")
_DEFINITION = re.compile(r"^\[\w[\w .-]{0,98}\]: +https?://[^\s<>()\\]+", re.MULTILINE)


def masked(text: str) -> str:
    """An address keeps its underscores, and `[label]: address` is shown as it was written."""
    return ADDRESS.sub(_masked_address, text).replace("]:", "]" + _MASKS[":"])


def unmasked(text: str) -> str:
    return text.translate(_UNMASKED)


def definitions_in(text: str) -> str:
    """To put before the masked text, so that its references are still links."""
    return "".join(f"{each}\n\n" for each in _DEFINITION.findall(text))


def _masked_address(found: re.Match[str]) -> str:
    """Signs at its end are left alone, since they may close an emphasis around it."""
    before = found.string[max(found.start() - 3, 0) : found.start()]
    opening = before[len(before.rstrip(_EMPHASIS)) :]
    # Or a table's cell may end there.
    address = found[0].partition("|")[0]
    if opening and (closing := address.rfind(opening[::-1])) > 0:
        address = address[:closing]
    else:
        address = address.rstrip(_EMPHASIS + PUNCTUATION)
    return _UNESCAPED_EMPHASIS.sub(lambda sign: _MASKS[sign[0]], address) + found[0][len(address) :]
