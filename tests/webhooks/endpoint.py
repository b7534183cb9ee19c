"""A webhook's other end, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.waiting import wait_until


class Request(NamedTuple):
    target: str
    headers: dict
    body: bytes


def answer(status, headers=""):
    return f"HTTP/1.1 {status} Status\r\n{headers}\r\n".encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(Request(self.path, dict(self.headers), body))
        if self.server.answer is not None:
            self.wfile.write(self.server.answer)
        # It never hangs up first, so the caller has to.
        self.rfile.read()


class Endpoint(ThreadingHTTPServer):
    """Sends the bytes of `answer` to each request, or with None nothing."""

    request_queue_size = 200

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer(204)
        self.connections = 0
        self.requests = []
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.named_origin = self.origin.replace("127.0.0.1", "localhost")
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def handle_error(self, request, client_address):
        """The caller resets the connection once it has the status."""

    def wait_for(self, count):
        wait_until(lambda: len(self.requests) >= count, timeout=30)
        return self.requests[:count]

    def close(self):
        self.shutdown()
        self.server_close()
