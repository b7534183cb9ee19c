"""The network between the services and their stores: a proxy for each pair.

The proxies have a process of their own, so that the clients' work delays no query. This file is
also that program. It obeys the lines of its standard input, and ends with them.
"""

import asyncio
import subprocess
import sys
from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal

import msgspec
import uvloop

from chaos.stage.proxy import Proxy, Way
from compass_core.errors import StartupError

ROOT = Path(__file__).parents[2]


class _Order(msgspec.Struct):
    action: Literal["open", "hold", "deliver", "reset"]
    route: str
    port: int = 0
    ways: tuple[Way, ...] = ()


class Network:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            # Ctrl-C then reaches only the parent, which stops the services first.
            start_new_session=True,
        )

    def open(self, route: str, port: int) -> str:
        """Returns the address that leads to that port."""
        return self._ask(_Order("open", route, port))

    def hold(self, route: str, ways: Iterable[Way]) -> None:
        self._ask(_Order("hold", route, ways=tuple(ways)))

    def heal(self, route: str, *, reset: bool) -> None:
        """What was held is delivered or, with `reset`, lost with its connection."""
        self._ask(_Order("reset" if reset else "deliver", route))

    def close(self) -> None:
        self._process.communicate()

    def _ask(self, order: _Order) -> str:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._process.stdin.write(msgspec.json.encode(order) + b"\n")
        if not (answer := self._process.stdout.readline()):
            raise StartupError("The proxies' process has ended.")
        return answer.decode().strip()


async def _obey() -> None:
    proxies: dict[str, Proxy] = {}
    async with AsyncExitStack() as stack:
        while line := await asyncio.to_thread(sys.stdin.readline):
            order, answer = msgspec.json.decode(line, type=_Order), "done"
            if order.action == "open":
                proxies[order.route] = Proxy([order.port])
                answer = await stack.enter_async_context(proxies[order.route])
            proxy = proxies[order.route]
            for way in order.ways:
                proxy.hold(way)
            if order.action == "reset":
                proxy.cut_all()
            if order.action in ("reset", "deliver"):
                proxy.release()
            print(answer, flush=True)


if __name__ == "__main__":
    uvloop.run(_obey())
