"""Splits the latency of fan-outs between the servers and the client."""

import time

from bench.load import System


class Profiled:
    """A system, with two figures in seconds for each message that is sent through it."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.tally = system.tally
        self.until_first_receipt: list[float] = []
        # Of all the load generator's threads, until the last receipt. Overlapping sends share it.
        self.client_cpu: list[float] = []

    async def send(self, text: str, sender: int) -> None:
        sent_at, cpu = time.perf_counter(), time.process_time()
        first, last = self.tally.watch(text)

        def note(_: object) -> None:
            self.until_first_receipt.append(first.result() - sent_at)
            self.client_cpu.append(time.process_time() - cpu)

        last.add_done_callback(note)
        await self._system.send(text, sender)

    async def settle(self) -> None:
        await self._system.settle()
