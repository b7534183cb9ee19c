"""Downloads. A file is anybody's bytes under anybody's name, so it must never run as a page."""

import re
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from compass_web.console.visit import Visit, page


def _disposition(name: str) -> str:
    name = "".join(each if each.isprintable() and each not in "/\\" else "_" for each in name)
    in_ascii = re.sub(r"[^A-Za-z0-9. -]", "_", name)
    return f"attachment; filename=\"{in_ascii}\"; filename*=UTF-8''{quote(name, safe='')}"


async def _download(visit: Visit) -> Response:
    file = await visit.client.get_file(visit.path("id"))
    return StreamingResponse(
        file.chunks(),
        media_type="application/octet-stream",
        headers={
            "Content-Disposition": _disposition(file.name),
            # By it a browser can tell that a download was cut short.
            "Content-Length": str(file.size),
            "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
        },
    )


ROUTES = [page("/files/{id}", _download)]
