"""How a message's data and files are shown."""

import re

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s\[\]{},:]+')
# Indenting deep data multiplies its size.
_MOST_INDENTED = 8_000


def indented_json(text: str) -> str:
    """Only the spacing changes, so each number keeps all its digits."""
    if len(text) > _MOST_INDENTED:
        return text
    written, depth = [], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        new_line = "\n" + "  " * depth
        if token in ("[", "{", ","):
            written.append(token + new_line)
        elif token in ("]", "}"):
            written.append(new_line + token)
        else:
            written.append(": " if token == ":" else token)
    return "".join(written)
