"""The `text` of a notification, for chat programs that read markup and mentions in it."""

from collections.abc import Mapping, Sequence
from html import escape

from compass.v1.review_pb2 import MessagePreview

_VERBS = {"ask": "asks", "mention": "wrote to you"}


def chat_text(
    workspace: str, shown: Sequence[tuple[str, MessagePreview]], counts: Mapping[str, int]
) -> str:
    lines = [f"Compass, in {_inert(workspace)}:"]
    for kind, message in shown:
        place = _inert(f"#{message.channel_name}") if message.channel_name else "a DM"
        verb = _VERBS.get(kind)
        start = f"{_inert(message.author_name)} {verb} in {place}" if verb else "A notice"
        lines.append(f"• {start}: {_inert(message.text or '…')}")
    if more := sum(counts.values()) - len(shown):
        lines.append(f"And {more:,} more.")
    return "\n".join(lines)


def _inert(text: str) -> str:
    """One span of code. Slack reads `<…>` even there, and some programs `@everyone`."""
    line = " ".join(text.replace("`", "'").replace("\\", "\N{SET MINUS}").split())
    printable = "".join(each for each in line if each.isprintable())
    return "`" + escape(printable, quote=False).replace("@", "@\N{ZERO WIDTH SPACE}") + "`"
