"""A `compass api`, `worker` or `sweeper` process."""

import http.client
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from compass_cli.stack.child import Child
from compass_cli.stack.ports import HOST, free_port, is_listening
from compass_cli.stack.reaper import Reaper

SCRAPE_ERRORS = (OSError, http.client.HTTPException)


class Service(Child):
    def __init__(
        self,
        command: str,
        env: Mapping[str, str],
        logs: Path,
        reaper: Reaper,
        *,
        api_port: int | None = None,
        name: str | None = None,
    ) -> None:
        self.api_port = api_port
        self.metrics_port = free_port()
        env = {**env, "COMPASS_METRICS_ADDRESS": f"{HOST}:{self.metrics_port}"}
        if api_port is not None:
            env["COMPASS_API_ADDRESS"] = f"{HOST}:{api_port}"
        # -P: files in the current folder must not shadow the installed packages.
        argv = [sys.executable, "-P", "-m", "compass_cli", command]
        super().__init__(name or command, argv, env, logs, reaper)

    def is_ready(self) -> bool:
        return is_listening(self.metrics_port) and (
            self.api_port is None or is_listening(self.api_port)
        )

    def scrape(self) -> str:
        # Not urllib, which would send this through a proxy named in the environment.
        with closing(http.client.HTTPConnection(HOST, self.metrics_port, timeout=5)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
