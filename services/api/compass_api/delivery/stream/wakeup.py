"""What a stream uses in place of asyncio.Event, which takes a kilobyte even when nobody waits."""

import asyncio


class Bell:
    """Wakes its one waiter, if there is one. The waiter checks its own condition first."""

    __slots__ = ("_rung",)

    def __init__(self) -> None:
        self._rung: asyncio.Future[None] | None = None

    def wait(self) -> asyncio.Future[None]:
        self._rung = asyncio.get_running_loop().create_future()
        return self._rung

    def ring(self) -> None:
        if (rung := self._rung) is not None:
            self._rung = None
            if not rung.done():
                rung.set_result(None)
