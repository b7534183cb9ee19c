"""The metrics and probes of a node's processes, as those of one."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from ctypes import c_int
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from operator import add
from typing import TypeVar

from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families

from compass_core.observe.health import Health, Pulse
from compass_core.observe.telemetry import READY

T = TypeVar("T")

# Well within the time that a probe or a scrape allows.
_PROBE_SECONDS, _SCRAPE_SECONDS = 0.8, 3
# Every other sample adds up.
_NOT_SUMMED = {"process_start_time_seconds", "process_max_fds", "python_info"}


class Part:
    """One process, which serves its own on loopback."""

    def __init__(self, number: int, port: c_int, hung_after_seconds: float) -> None:
        # In memory that the process shares. 0 until it has started.
        self.port = port
        self._name = f"process {number}"
        self._answering = Pulse(hung_after_seconds)
        self._metrics = ""

    def why_hung(self) -> list[str]:
        causes = self._causes("/healthz")
        if causes is None:
            return [f"{self._name} is hung"] if self._answering.has_stopped() else []
        return causes

    def why_unready(self) -> list[str]:
        causes = self._causes("/readyz")
        return [f"{self._name} does not answer"] if causes is None else causes

    def metrics(self) -> str:
        """The last that it gave, since a counter that fell would be taken to have started anew."""
        if answer := self._get("/metrics", _SCRAPE_SECONDS):
            self._metrics = answer[1]
        return self._metrics

    def _causes(self, probe: str) -> list[str] | None:
        if (answer := self._get(probe, _PROBE_SECONDS)) is None:
            return None
        status, text = answer
        return [f"{self._name}: {line}" for line in text.splitlines() if status != HTTPStatus.OK]

    def _get(self, path: str, seconds: float) -> tuple[int, str] | None:
        if self.port.value:
            connection = HTTPConnection("127.0.0.1", self.port.value, seconds)
            with suppress(OSError, HTTPException), closing(connection):
                connection.request("GET", path)
                response = connection.getresponse()
                self._answering.beat()
                return response.status, response.read().decode()
        return None


def _of_all(parts: Sequence[Part], ask: Callable[[Part], T]) -> list[T]:
    with ThreadPoolExecutor(len(parts)) as threads:
        return list(threads.map(ask, parts))


class MergedHealth(Health):
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self._parts = parts

    def why_hung(self) -> list[str]:
        return [cause for causes in _of_all(self._parts, Part.why_hung) for cause in causes]

    def why_unready(self) -> list[str]:
        return [cause for causes in _of_all(self._parts, Part.why_unready) for cause in causes]


class MergedMetrics:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        values: dict[tuple[str, str, tuple[tuple[str, str], ...]], float] = {}
        for text in _of_all(self._parts, Part.metrics):
            for family in text_string_to_metric_families(text):
                if family.name == READY:
                    continue
                families.setdefault(
                    family.name, Metric(family.name, family.documentation, family.type)
                )
                merge = max if family.name in _NOT_SUMMED else add
                for sample in family.samples:
                    key = family.name, sample.name, tuple(sample.labels.items())
                    values[key] = merge(values.get(key, 0), sample.value)
        for (family_name, name, labels), value in values.items():
            families[family_name].add_sample(name, dict(labels), value)
        return families.values()
