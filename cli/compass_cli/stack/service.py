"""A `compass api`, `worker`, `waker`, `sweeper` or `web` process."""

import http
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from compass_cli.common.scraping import SCRAPE_ERRORS, get, scrape
from compass_cli.stack.child import Child
from compass_cli.stack.ports import HOST, free_port, is_listening
from compass_cli.stack.reaper import Reaper


class Service(Child):
    def __init__(
        self,
        command: str,
        env: Mapping[str, str],
        logs: Path,
        reaper: Reaper,
        *,
        api_port: int | None = None,
        web_port: int | None = None,
        options: Sequence[str] = (),
        name: str | None = None,
    ) -> None:
        self.api_port = api_port
        self.web_port = web_port
        self.metrics_port = free_port()
        env = {**env, "COMPASS_METRICS_ADDRESS": f"{HOST}:{self.metrics_port}"}
        if api_port is not None:
            env["COMPASS_API_ADDRESS"] = f"{HOST}:{api_port}"
        if web_port is not None:
            env["COMPASS_WEB_ADDRESS"] = f"{HOST}:{web_port}"
        # -P: files in the current folder must not shadow the installed packages.
        argv = [sys.executable, "-P", "-m", "compass_cli", command, *options]
        super().__init__(name or command, argv, env, logs, reaper)

    def is_ready(self) -> bool:
        if not all(is_listening(port) for port in (self.api_port, self.web_port) if port):
            return False
        # A web node is started together with the API that it would wait for.
        probe = "/healthz" if self.web_port else "/readyz"
        try:
            return get(self.metrics_port, probe)[0] == http.HTTPStatus.OK
        except SCRAPE_ERRORS:
            return False

    def scrape(self) -> str:
        return scrape(self.metrics_port)
