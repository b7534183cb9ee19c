"""`compass up`, as a process of its own."""

import os
import subprocess
import urllib.request
from contextlib import suppress
from types import SimpleNamespace

import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import COMPASS
from tests.support.world import Actor, connect

ANY_PORTS = ("--port", "0", "--http-port", "0")


class Up:
    def __init__(self, data, command=COMPASS, **env):
        self.data = data
        self.process = subprocess.Popen(
            [*command, "up", "--data", data, *ANY_PORTS],
            env={**os.environ, **env},
            stdout=subprocess.PIPE,
            text=True,
        )
        self._connection = None

    def wait_ready(self):
        self.ready_line = self.process.stdout.readline()
        assert self.ready_line.startswith("ready")
        self.env = dict(line.split("=", 1) for line in (self.data / "env").read_text().split())
        self._connection = connect(self.env["COMPASS_URL"])
        node = SimpleNamespace(address=None, connection=lambda _: self._connection)
        self.admin = Actor(node, self.env["COMPASS_KEY"])
        return self

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, word):
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if word == child.name() or ["compass_cli", word] == child.cmdline()[3:5]:
                    return child
        return None

    def metrics(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.env['COMPASS_HTTP_URL']}/metrics") as response:
            return list(text_string_to_metric_families(response.read().decode()))

    def close(self):
        if self._connection:
            self._connection.close()
        self.process.terminate()
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
