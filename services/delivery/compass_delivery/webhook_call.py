"""One signed call of a webhook.

It speaks HTTP over a socket of its own, so the address that was judged is the one connected to,
and nothing can follow a redirect, use a proxy or log the URL.
"""

import asyncio
import base64
import hmac
import json
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

import h11

from compass.v1 import webhook_pb2 as pb
from compass_core.public_addresses import may_call
from compass_core.rules.webhook_urls import WebhookUrl, parse_url
from compass_core.settings import KIB, Settings
from compass_core.store.webhooks import notifications, wake_ups
from compass_core.store.webhooks.wake_ups import Result

Call = wake_ups.Call | notifications.Call

_MOST_ANSWER_BYTES = 32 * KIB
# How long an address has to answer while there is another to try.
_CONNECT_SECONDS = 2


async def call_webhook(call: Call, settings: Settings, tls: ssl.SSLContext) -> Result:
    if not call.url:
        return Result(pb.WAKE_OUTCOME_UNREADABLE)
    try:
        async with asyncio.timeout(settings.webhook_timeout_seconds):
            return await _call(call, settings, tls)
    except TimeoutError:
        return Result(pb.WAKE_OUTCOME_TIMEOUT)
    except socket.gaierror:
        return Result(pb.WAKE_OUTCOME_UNRESOLVED)
    except ssl.SSLError:
        return Result(pb.WAKE_OUTCOME_UNTRUSTED)
    except OSError:
        return Result(pb.WAKE_OUTCOME_UNREACHABLE)
    except h11.RemoteProtocolError:
        return Result(pb.WAKE_OUTCOME_MALFORMED)


async def _call(call: Call, settings: Settings, tls: ssl.SSLContext) -> Result:
    url = parse_url(call.url)
    found = await asyncio.get_running_loop().getaddrinfo(url.host, None, type=socket.SOCK_STREAM)
    addresses = [ip_address(address[0]) for *_, address in found]
    allowed = settings.webhook_allowed_networks
    permitted = [str(each) for each in addresses if may_call(each, allowed)]
    if not permitted:
        return Result(pb.WAKE_OUTCOME_FORBIDDEN)
    reader, writer = await _connect(permitted, url.port)
    try:
        if url.scheme == "https":
            await writer.start_tls(tls, server_hostname=url.host.removesuffix("."))
        http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MOST_ANSWER_BYTES)
        writer.write(b"".join(http.send(event) or b"" for event in _request(call, url)))
        status = await _read_status(http, reader)
    finally:
        writer.transport.abort()
    return Result(pb.WAKE_OUTCOME_ACCEPTED if status < 300 else pb.WAKE_OUTCOME_REJECTED, status)


async def _connect(
    addresses: Sequence[str], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS)
    return await asyncio.open_connection(addresses[-1], port)


def _request(call: Call, url: WebhookUrl) -> list[h11.Event]:
    body, now = json.dumps(call.event).encode(), int(time.time())
    signature = hmac.digest(call.secret, f"{call.id}.{now}.".encode() + body, "sha256")
    headers = [
        ("Host", url.authority),
        ("User-Agent", "Compass"),
        ("Connection", "close"),
        ("Content-Type", "application/json"),
        ("Content-Length", str(len(body))),
        ("webhook-id", call.id),
        ("webhook-timestamp", str(now)),
        ("webhook-signature", f"v1,{base64.b64encode(signature).decode()}"),
    ]
    if url.authorization:
        headers.append(("Authorization", url.authorization))
    return [h11.Request(method="POST", target=url.target, headers=headers), h11.Data(body)]


async def _read_status(http: h11.Connection, reader: asyncio.StreamReader) -> int:
    """Stops at the end of the headers. Interim answers count towards the limit."""
    room = _MOST_ANSWER_BYTES
    while not isinstance(event := http.next_event(), h11.Response):
        if not isinstance(event, h11.InformationalResponse):
            if not (data := await reader.read(room)):
                raise h11.RemoteProtocolError("The headers were cut short, or are too long.")
            room -= len(data)
            http.receive_data(data)
    return event.status_code
