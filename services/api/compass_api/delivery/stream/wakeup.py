"""What a stream uses in place of asyncio.Event, which takes a kilobyte even when nobody waits."""

import asyncio


class Wakeup:
    """Wakes its one waiter, if there is one. The waiter checks its own condition first."""

    __slots__ = ("_woken",)

    def __init__(self) -> None:
        self._woken: asyncio.Future[None] | None = None

    def wait(self) -> asyncio.Future[None]:
        self._woken = asyncio.get_running_loop().create_future()
        return self._woken

    def wake(self) -> None:
        if (woken := self._woken) is not None:
            self._woken = None
            if not woken.done():
                woken.set_result(None)
