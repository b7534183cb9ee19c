"""The templates, and the filters that they share."""

import zlib
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from compass_web.console.markdown import to_html

_HUES = 8

TEMPLATES = Environment(
    loader=PackageLoader("compass_web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(
    markdown=to_html,
    moment=lambda unix_ms: datetime.fromtimestamp(unix_ms / 1_000, UTC),
    hue=lambda name: zlib.crc32(name.encode()) % _HUES,
    counted=lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
)


def render(template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(template).render(context), status)
