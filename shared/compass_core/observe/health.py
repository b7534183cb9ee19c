"""Whether a service is live (else restart it) and ready (else send it nothing)."""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# How often a service looks at what it depends on, and how long an answer counts.
LOOK_SECONDS = 1
ANSWER_SECONDS = 5


class Pulse:
    """Something that has to keep happening. One thread beats, and any may ask."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.beat()

    def beat(self, at: float | None = None) -> None:
        self._until = (time.monotonic() if at is None else at) + self._seconds

    def stop(self) -> None:
        self._until = 0

    def has_stopped(self) -> bool:
        return time.monotonic() > self._until


@dataclass
class Health:
    """Each entry is what to tell an operator, and the test of whether it is so."""

    hung_if: dict[str, Callable[[], bool]] = field(default_factory=dict)
    unready_if: dict[str, Callable[[], bool]] = field(default_factory=dict)

    def why_hung(self) -> list[str]:
        return [cause for cause, is_so in list(self.hung_if.items()) if is_so()]

    def why_unready(self) -> list[str]:
        unready = [cause for cause, is_so in list(self.unready_if.items()) if is_so()]
        return self.why_hung() + unready

    def drains_when(self, is_stopping: Callable[[], bool]) -> None:
        self.unready_if["shutting down"] = is_stopping

    def needs(self, name: str, answers: Callable[[], bool], *, just_did: bool = False) -> None:
        """Ask in a thread, so that a probe is answered at once even while `answers` hangs."""
        pulse = Pulse(ANSWER_SECONDS)
        if not just_did:
            pulse.stop()
        self.unready_if[f"{name} does not answer"] = pulse.has_stopped

        def keep_asking() -> None:
            while True:
                # Twice, because a kept connection may have been cut with the server still there.
                if answers() or answers():
                    pulse.beat()
                else:
                    pulse.stop()
                time.sleep(LOOK_SECONDS)

        threading.Thread(target=keep_asking, name=f"health-{name}", daemon=True).start()

    def watch_event_loop(self, hung_after_seconds: float) -> None:
        """Call on the loop. A stall takes the node out of service well before it is restarted."""
        hung, stalled = Pulse(hung_after_seconds), Pulse(ANSWER_SECONDS)
        self.hung_if["the event loop is hung"] = hung.has_stopped
        self.unready_if["the event loop is stalled"] = stalled.has_stopped

        def beat() -> None:
            hung.beat()
            stalled.beat()
            asyncio.get_running_loop().call_later(LOOK_SECONDS, beat)

        beat()
