"""One call, made in this process to the test's own server."""

import socket
import ssl
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest

from compass.v1 import webhook_pb2 as pb
from compass_core.settings import Settings
from compass_core.store.webhooks.wake_ups import Call
from compass_delivery.webhook_call import call_webhook
from tests.webhooks.endpoint import Endpoint, answer

SYSTEM_ROOTS = ssl.create_default_context()


async def call(url, tls=SYSTEM_ROOTS, **settings):
    settings = {"webhook_allowed_networks": "127.0.0.1", **settings}
    made = Call("id", datetime.now(UTC), 1, "main", "agent", "scout", "admin", url, b"secret")
    result = await call_webhook(made, Settings(database_url="postgresql://x/x", **settings), tls)
    return pb.WakeOutcome.Name(result.outcome).removeprefix("WAKE_OUTCOME_"), result.http_status


@pytest.fixture
def resolver(monkeypatch):
    """Stands in for DNS: each look-up takes the next list of addresses."""
    answers = []

    def look_up(host, port, *_):
        if not answers:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, 0)) for each in answers.pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return answers


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "[::ffff:127.0.0.1]"])
async def test_loopback_gets_no_connection_by_default(endpoint, host):
    url = f"http://{host}:{endpoint.server_port}"

    assert await call(url, webhook_allowed_networks="") == ("FORBIDDEN", 0)

    # Connections are accepted in order, so this one would come second.
    assert await call(endpoint.origin) == ("ACCEPTED", 204)
    assert endpoint.connections == 1


async def test_a_name_is_looked_up_once_and_stays_the_host(endpoint, resolver):
    resolver.append(["127.0.0.1"])
    url = f"http://me:p%40ss@hook.test:{endpoint.server_port}/wake?k=1"

    assert await call(url) == ("ACCEPTED", 204)

    (request,) = endpoint.requests
    assert request.target == "/wake?k=1"
    assert request.headers["Host"] == f"hook.test:{endpoint.server_port}"
    assert request.headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert await call(url) == ("UNRESOLVED", 0)


async def test_neither_a_redirect_nor_a_proxy_variable_is_followed(endpoint, monkeypatch):
    with closing(Endpoint()) as elsewhere:
        endpoint.answer = answer(307, f"Location: {elsewhere.origin}\r\n")
        for name in "http_proxy", "HTTP_PROXY", "all_proxy":
            monkeypatch.setenv(name, elsewhere.origin)
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)

        assert await call(endpoint.origin) == ("REJECTED", 307)
        assert elsewhere.connections == 0


ANSWERS = {
    "an error": (answer(503), ("REJECTED", 503)),
    "a body without end": (answer(200, f"Content-Length: {10**12}\r\n"), ("ACCEPTED", 200)),
    "an interim answer": (answer(100) + answer(202), ("ACCEPTED", 202)),
    "too many of those": (answer(100) * 2_000 + answer(200), ("MALFORMED", 0)),
    "long headers": (answer(200, f"Padding: {'x' * 33_000}\r\n"), ("MALFORMED", 0)),
    "another protocol": (b"-ERR unknown command\r\n\r\n", ("MALFORMED", 0)),
    "an upgrade": (answer(101), ("MALFORMED", 0)),
}


@pytest.mark.parametrize("kind", ANSWERS)
async def test_only_the_status_of_an_answer_is_read(endpoint, kind):
    endpoint.answer, expected = ANSWERS[kind]

    assert await call(endpoint.origin) == expected


async def test_an_answer_that_stalls_times_out(endpoint):
    endpoint.answer = b"HTTP/1.1 200 OK\r\n"

    assert await call(endpoint.origin, webhook_timeout_seconds=0.1) == ("TIMEOUT", 0)


async def test_a_closed_port_is_unreachable():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))

        assert await call(f"http://127.0.0.1:{reserved.getsockname()[1]}") == ("UNREACHABLE", 0)


async def test_tls_checks_the_certificate_against_the_name(tmp_path, resolver):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=DNS:hook.test", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(certificate, key)
    trusting = ssl.create_default_context(cafile=certificate)

    with closing(Endpoint(serving)) as endpoint:
        resolver += [["127.0.0.1"]] * 3
        port = endpoint.server_port

        assert await call(f"https://hook.test:{port}") == ("UNTRUSTED", 0)
        assert await call(f"https://other.test:{port}", trusting) == ("UNTRUSTED", 0)
        assert await call(f"https://hook.test:{port}", trusting) == ("ACCEPTED", 204)
        assert len(endpoint.requests) == 1
