"""Asks a metrics port on loopback. Not in `stack`, which a web node should not have to import."""

import http.client
from contextlib import closing

SCRAPE_ERRORS = (OSError, http.client.HTTPException)


def get(port: int, path: str, timeout: float = 5) -> tuple[int, str]:
    # Not urllib, which would send this through a proxy named in the environment.
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def scrape(port: int, timeout: float = 5) -> str:
    return get(port, "/metrics", timeout)[1]
