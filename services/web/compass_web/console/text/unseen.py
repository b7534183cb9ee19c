"""Shows the characters that an agent reads and a browser would hide, or would reorder text by."""

import re

from markupsafe import Markup, escape

_TAGS = 0xE0000
_UNSEEN = re.compile(
    # The flag of a region is spelt with a few tags.
    "(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f)"
    "|(?P<tags>[\U000e0020-\U000e007e]+)"
    "|[\x01-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_MARK = '<span class="unseen" title="Invisible in the original">{}</span>'


def revealed(text: str) -> Markup:
    """The text as HTML."""
    return Markup(_UNSEEN.sub(_shown, str(escape(text))))


def _shown(found: re.Match[str]) -> str:
    if found["flag"]:
        return found[0]
    spelt = "".join(chr(ord(each) - _TAGS) for each in found["tags"] or "")
    return _MARK.format(escape(spelt or f"U+{ord(found[0]):04X}"))
