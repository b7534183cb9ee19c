"""Users' Markdown as safe HTML: raw HTML stays text, and an image is only ever a link."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cachetools import LRUCache, cached
from markupsafe import Markup, escape

from compass_core.rules import markdown
from compass_core.rules.mentions import SIGN, WIDE_SIGN, find_mentions

_ADDRESS = re.compile(r"(\bhttps?://[^\s<>]*[^\s<>.,;:!?'\")\]])")
_LINK = Markup('<a href="{}" target="_blank" rel="noopener noreferrer nofollow">')
_MOST_DEPTH = 40
_ELEMENTS = {
    "Paragraph": "p",
    "HtmlBlock": "p",
    "BlockQuote": "blockquote",
    "Item": "li",
    "TableRow": "tr",
    "Emphasis": "em",
    "Strong": "strong",
    "Strikethrough": "s",
}
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}


# A live page renders the same messages again and again.
@cached(LRUCache(maxsize=16_000_000, getsizeof=lambda html: len(html) + 200))
def to_html(text: str, resolved: frozenset[str] = frozenset()) -> Markup:
    """Highlights the mentions of the `resolved` names, where routing's own parser finds them."""
    found = find_mentions(text) if resolved else ()
    lengths = {each.start: each.length for each in found if each.name in resolved}
    writer = _written(text, lengths, extended=True)
    # A table drops a row's surplus cells, and a person must see all that the agents were sent.
    if writer.has_table:
        plain = _written(text, lengths, extended=False)
        if writer.letters < plain.letters or writer.highlights < plain.highlights:
            writer = plain
    return Markup("".join(writer.html))


def _written(text: str, mention_lengths: Mapping[int, int], *, extended: bool) -> "_Writer":
    writer = _Writer(mention_lengths)
    for event, start in markdown.parse(text, extended=extended):
        writer.add(event, start)
    return writer


def to_plain_text(text: str) -> str:
    return to_html(text).striptags()


class _Writer:
    def __init__(self, mention_lengths: Mapping[int, int]) -> None:
        self.html: list[str] = []
        self.has_table = False
        self.letters = self.highlights = 0
        self._mention_lengths = mention_lengths
        # The parser cuts text at anything that might have been markup, even inside an address.
        self._pieces: list[tuple[str, int]] = []
        # For each open element: its kind, and what closes it.
        self._open: list[tuple[str, str]] = []
        self._alignments: tuple[str, ...] = ()
        self._column = 0

    def add(self, event: Any, start: int) -> None:
        match event:
            case {"Text": piece} | {"Html": piece} | {"InlineHtml": piece}:
                self.letters += sum(map(str.isalnum, piece))
                self._pieces.append((piece, start))
                return
        if self._pieces:
            self.html += self._text()
            self._pieces.clear()
        match event:
            case {"Start": tag}:
                kind, data = (tag, None) if isinstance(tag, str) else next(iter(tag.items()))
                is_shown = len(self._open) < _MOST_DEPTH
                opening, closing = self._tags(kind, data) if is_shown else ("", "")
                self.html.append(opening)
                self._open.append((kind, closing + ("" if kind in _INLINE else "\n")))
            case {"End": _}:
                self.html.append(self._open.pop()[1])
            case {"Code": code}:
                self.letters += sum(map(str.isalnum, code))
                self.html.append(Markup("<code>{}</code>").format(code))
            case "Rule":
                self.html.append("<hr>\n")
            case _:
                self.html.append("<br>\n")

    def _is_in(self, *kinds: str) -> bool:
        return any(kind in kinds for kind, _ in self._open[:_MOST_DEPTH])

    def _tags(self, kind: str, data: Any) -> tuple[str, str]:
        match kind:
            case "Link" | "Image":
                return self._link_tags(kind, data)
            case "CodeBlock":
                return "<pre><code>", "</code></pre>"
            case "List":
                return ("<ul>", "</ul>") if data is None else (f'<ol start="{data}">', "</ol>")
            case "Table":
                self.has_table, self._alignments, self._column = True, data, 0
                return "<table>", "</tbody></table>"
            case "TableHead":
                return "<thead><tr>", "</tr></thead><tbody>"
            case "TableCell":
                alignment = self._alignments[self._column % len(self._alignments)].lower()
                self._column += 1
                cell = "th" if self._is_in("TableHead") else "td"
                # The content security policy forbids an inline style.
                style = "" if alignment == "none" else f' class="align-{alignment}"'
                return f"<{cell}{style}>", f"</{cell}>"
        name = data["level"].lower() if kind == "Heading" else _ELEMENTS[kind]
        return f"<{name}>", f"</{name}>"

    def _link_tags(self, kind: str, data: Any) -> tuple[str, str]:
        address = ("mailto:" if data["link_type"] == "Email" else "") + data["dest_url"]
        label = "Image: " if kind == "Image" else ""
        if self._is_in("Link", "Image"):
            return label, ""
        # Not relative ones either, which would pass for the console's own.
        if not address.lower().startswith(("http://", "https://", "mailto:")):
            return "[", str(escape(f"]({address})"))
        return str(_LINK.format(address)) + label, "</a>"

    def _text(self) -> Iterator[str]:
        text = "".join(piece for piece, _ in self._pieces)
        if self._is_in("CodeBlock"):
            yield escape(text)
            return
        offset = done = 0
        for piece, start in self._pieces:
            for sign in re.finditer(f"[{SIGN}{WIDE_SIGN}]", piece):
                if length := self._mention_lengths.get(start + sign.start()):
                    begin = offset + sign.start()
                    yield from self._with_links(text[done:begin])
                    done = begin + length
                    self.highlights += 1
                    yield Markup('<span class="mention">{}</span>').format(text[begin:done])
            offset += len(piece)
        yield from self._with_links(text[done:].removesuffix("\n"))

    def _with_links(self, text: str) -> Iterator[str]:
        parts = [text] if self._is_in("Link", "Image") else _ADDRESS.split(text)
        for number, part in enumerate(parts):
            if number % 2:
                yield _LINK.format(part) + part + Markup("</a>")
            else:
                yield escape(part).replace("\n", Markup("<br>\n"))
