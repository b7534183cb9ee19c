"""The templates, and the filters that they share."""

import zlib
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from compass.names import author_name
from compass_client import text_of
from compass_web.console.text.attachments import indented_json
from compass_web.console.text.markdown import to_html, to_plain_text
from compass_web.console.text.unseen import revealed

_HUES = 8
_EXCERPT_LENGTH = 300


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


TEMPLATES = Environment(
    loader=PackageLoader("compass_web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    markdown=to_html,
    author_name=author_name,
    revealed=revealed,
    indented_json=indented_json,
    excerpt=lambda message: to_plain_text(text_of(message)[:_EXCERPT_LENGTH]),
    moment=lambda unix_ms: datetime.fromtimestamp(unix_ms / 1_000, UTC),
    hue=lambda name: zlib.crc32(name.encode()) % _HUES,
    counted=counted,
)


def render(template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(template).render(context), status)
