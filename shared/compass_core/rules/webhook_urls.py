"""A webhook's URL. Any part but its origin may hold a secret, so no error quotes it."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from urllib.parse import quote, unquote_to_bytes, urlsplit

import idna

from compass_core.errors import InvalidArgument
from compass_core.public_addresses import Network, may_call

_MOST_CHARACTERS = 2_048
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_KEPT_IN_TARGET = "%/?:@!$&'()*+,;=[]"


@dataclass(frozen=True, slots=True)
class WebhookUrl:
    scheme: str
    host: str
    port: int
    # The path and the query.
    target: str = field(repr=False)
    authorization: str | None = field(repr=False)

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def parse_url(typed: str) -> WebhookUrl:
    if len(typed := typed.strip()) > _MOST_CHARACTERS:
        raise InvalidArgument(
            f"The URL has {len(typed)} characters; the limit is {_MOST_CHARACTERS}. Shorten it."
        )
    try:
        return _parse(typed)
    except ValueError:
        raise InvalidArgument(
            "That is not an http or https URL. Give one like https://example.com/wake."
        ) from None


def refuse_forbidden_literal(url: WebhookUrl, allowed: Iterable[Network]) -> None:
    """An early word for the owner. The guard itself is in the waker, which judges names too."""
    try:
        address = ip_address(url.host)
    except ValueError:
        return
    if not may_call(address, allowed):
        raise InvalidArgument(
            f"{address} is not a public address. Use one that is, or have the operator add it to "
            "COMPASS_WEBHOOK_ALLOWED_NETWORKS."
        )


def _parse(typed: str) -> WebhookUrl:
    parts = urlsplit(typed)
    # urlsplit drops tabs and line breaks without a word.
    if not typed.isprintable() or parts.scheme not in _DEFAULT_PORTS or parts.port == 0:
        raise ValueError
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    authorization = None
    if parts.username or parts.password:
        pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        authorization = f"Basic {base64.b64encode(pair).decode()}"
    return WebhookUrl(
        parts.scheme,
        _ascii_host(parts.hostname or ""),
        parts.port or _DEFAULT_PORTS[parts.scheme],
        quote(target, safe=_KEPT_IN_TARGET),
        authorization,
    )


def _ascii_host(host: str) -> str:
    if ":" in host and "%" not in host:
        return str(IPv6Address(host))
    if not host.isascii():
        host = idna.encode(host, uts46=True).decode()
    if not _HOST_NAME.fullmatch(host):
        raise ValueError
    return host
