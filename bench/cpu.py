"""The CPU time of the load generator, and of the servers, which are all its children."""

from collections import defaultdict
from contextlib import suppress

import psutil

CLIENT = "the client"


def seconds_by_program() -> dict[str, float]:
    generator = psutil.Process()
    seconds = defaultdict(float, {CLIENT: sum(generator.cpu_times()[:2])})
    for server in generator.children():
        with suppress(psutil.NoSuchProcess):
            name = _name(server)
            for process in server, *server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    # The third and fourth are those of its children that have ended.
                    seconds[name] += sum(process.cpu_times()[:4])
    return seconds


def seconds_since(before: dict[str, float]) -> dict[str, float]:
    return {name: now - before.get(name, 0) for name, now in seconds_by_program().items()}


def _name(server: psutil.Process) -> str:
    words = server.cmdline()
    return words[words.index("compass_cli") + 1] if "compass_cli" in words else str(server.name())
