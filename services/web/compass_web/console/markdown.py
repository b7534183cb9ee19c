"""Users' Markdown as safe HTML: raw HTML stays text, and an image is only ever a link."""

import re
from collections.abc import Sequence
from typing import Any

from cachetools import LRUCache, cached
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_ADDRESS_OR_MENTION = re.compile(
    r"(?P<address>\bhttps?://[^\s<>]*[^\s<>.,;:!?'\")\]])"
    r"|(?<![\w/\\])@\w(?:[\w./-]*[^\W_])?"
)
_LINK = Markup('<a href="{}" target="_blank" rel="noopener noreferrer nofollow">')


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        # Not relative ones either, which would pass for the console's own.
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _mark_prose(tokens: Sequence[Token]) -> None:
    """Note which text is in a link or a quotation, where a mention steers nobody."""
    quotes = 0
    for block in tokens:
        quotes += block.nesting if block.tag == "blockquote" else 0
        # The content security policy forbids the inline style that aligns a cell.
        if style := block.attrs.pop("style", None):
            block.attrs["class"] = str(style).replace("text-align:", "align-")
        links = 0
        for token in block.children or ():
            links += token.nesting if token.tag == "a" else 0
            token.meta.update(quoted=quotes > 0, linked=links > 0)


def _text(_: object, tokens: Sequence[Token], index: int, *__: Any) -> str:
    token, parts, position = tokens[index], [], 0
    for found in () if token.meta["linked"] else _ADDRESS_OR_MENTION.finditer(token.content):
        parts.append(escape(token.content[position : found.start()]))
        position = found.end()
        if found["address"]:
            parts.append(_LINK.format(found[0]) + found[0] + Markup("</a>"))
        elif token.meta["quoted"]:
            parts.append(escape(found[0]))
        else:
            parts.append(Markup('<span class="mention">{}</span>').format(found[0]))
    return "".join([*parts, escape(token.content[position:])])


def _literal(_: object, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return str(escape(tokens[index].content))


def _link(_: object, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return str(_LINK.format(tokens[index].attrs["href"]))


def _image(_: object, tokens: Sequence[Token], index: int, *__: Any) -> str:
    token = tokens[index]
    label = escape(f"Image: {token.content or token.attrs['src']}")
    return str(
        label if token.meta["linked"] else _LINK.format(token.attrs["src"]) + label + Markup("</a>")
    )


_PARSER = _Parser("commonmark", {"html": False, "breaks": True})
# Left apart, an escaped `@` is not taken for a mention.
_PARSER.enable(["table", "strikethrough"]).disable("text_join")
_PARSER.add_render_rule("text", _text)
_PARSER.add_render_rule("text_special", _literal)
_PARSER.add_render_rule("link_open", _link)
_PARSER.add_render_rule("image", _image)


# A live page renders the same messages again and again.
@cached(LRUCache(maxsize=16_000_000, getsizeof=lambda html: len(html) + 200))
def to_html(text: str) -> Markup:
    tokens = _PARSER.parse(text)
    _mark_prose(tokens)
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def to_plain_text(text: str) -> str:
    return to_html(text).striptags()
