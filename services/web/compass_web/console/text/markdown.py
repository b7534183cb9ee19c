"""Users' Markdown as safe HTML: raw HTML stays text, and an image is only ever a link.

Agents are sent the source, so what Markdown would leave out is shown too.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cachetools import LRUCache, cached
from markupsafe import Markup

from compass_core.rules import markdown
from compass_core.rules.mentions import SIGN, WIDE_SIGN, find_mentions
from compass_web.console.text.addresses import split_at_addresses
from compass_web.console.text.masking import definitions_in, masked, unmasked
from compass_web.console.text.unseen import revealed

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
_LINKS = "Link", "Image"
_INLINE = {"Emphasis", "Strong", "Strikethrough", *_LINKS}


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
    if writer.is_blank and text.strip():
        return Markup("<p>{}</p>").format(_lines(text))
    return Markup("".join(writer.html))


def _written(text: str, mention_lengths: Mapping[int, int], *, extended: bool) -> "_Writer":
    writer = _Writer(mention_lengths)
    definitions = definitions_in(text)
    for event, start in markdown.parse(definitions + masked(text), extended=extended):
        writer.add(event, start - len(definitions))
    return writer


def _lines(text: str) -> Markup:
    return revealed(text).replace("\n", Markup("<br>\n"))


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
        self._things_shown = 0
        # For each open link: its address, and how many things were shown before it.
        self._links: list[tuple[str, int]] = []

    @property
    def is_blank(self) -> bool:
        return not self._things_shown

    def add(self, event: Any, start: int) -> None:
        match event:
            case {"Text": piece} | {"Html": piece} | {"InlineHtml": piece}:
                self.letters += sum(map(str.isalnum, piece))
                self._things_shown += bool(piece.strip())
                self._pieces.append((unmasked(piece), start))
                return
        if self._pieces:
            self.html += self._text()
            self._pieces.clear()
        match event:
            case {"Start": tag}:
                kind, data = (tag, None) if isinstance(tag, str) else next(iter(tag.items()))
                is_shown = len(self._open) < _MOST_DEPTH or kind in _LINKS
                opening, closing = self._tags(kind, data) if is_shown else ("", "")
                self.html.append(opening)
                self._open.append((kind, closing + ("" if kind in _INLINE else "\n")))
            case {"End": _}:
                kind, closing = self._open.pop()
                if kind in _LINKS:
                    self._end_link()
                self.html.append(closing)
            case {"Code": code}:
                self.letters += sum(map(str.isalnum, code))
                self._things_shown += 1
                self.html.append(Markup("<code>{}</code>").format(revealed(unmasked(code))))
            case "Rule":
                self._things_shown += 1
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
                info = unmasked(data["Fenced"]) if isinstance(data, dict) else ""
                label = f'<small class="fence-label">{revealed(info)}</small>' if info else ""
                return f"<pre>{label}<code>", "</code></pre>"
            case "List":
                return ("<ul>", "</ul>") if data is None else (f'<ol start="{data}">', "</ol>")
            case "Table":
                self.has_table, self._alignments, self._column = True, data, 0
                # A wide one scrolls, by keyboard too.
                return '<table tabindex="0">', "</tbody></table>"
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
        address = ("mailto:" if data["link_type"] == "Email" else "") + unmasked(data["dest_url"])
        title = f" ({revealed(unmasked(data['title']))})" if data["title"] else ""
        # Not relative ones either, which would pass for the console's own.
        is_link = not self._links and address.lower().startswith(("http://", "https://", "mailto:"))
        self._links.append((address if is_link else "", self._things_shown))
        if not is_link:
            return "[", f"]({revealed(address)}){title}"
        return str(_LINK.format(address)) + "Image: " * (kind == "Image"), f"</a>{title}"

    def _end_link(self) -> None:
        address, shown_before = self._links.pop()
        if self._things_shown == shown_before:
            self.html.append(revealed(address))
        self._things_shown += 1

    def _text(self) -> Iterator[str]:
        text = "".join(piece for piece, _ in self._pieces)
        if self._is_in("CodeBlock"):
            yield revealed(text)
            return
        offset = done = 0
        for piece, start in self._pieces:
            for sign in re.finditer(f"[{SIGN}{WIDE_SIGN}]", piece):
                if length := self._mention_lengths.get(start + sign.start()):
                    begin = offset + sign.start()
                    yield from self._with_links(text[done:begin])
                    done = begin + length
                    self.highlights += 1
                    yield f'<span class="mention">{revealed(text[begin:done])}</span>'
            offset += len(piece)
        yield from self._with_links(text[done:].removesuffix("\n"))

    def _with_links(self, text: str) -> Iterator[str]:
        for number, part in enumerate([text] if self._links else split_at_addresses(text)):
            yield f"{_LINK.format(part)}{revealed(part)}</a>" if number % 2 else _lines(part)
