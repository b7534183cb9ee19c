"""Tells a plain function from an async one, and runs it in a thread."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from compass_client._blocking import Portal
from compass_client._listen.turn import Handler, Turn

# An async function of a `Turn`, or a plain one of a `SyncTurn`.
AnyHandler = Handler | Callable[[Any], object]
_Outcome = concurrent.futures.Future[tuple[object, BaseException | None]]


def as_async(handler: AnyHandler) -> Handler:
    layers = list(_layers(handler))
    never_runs = inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.isclass
    if not callable(handler) or any(test(layers[0]) for test in never_runs):
        raise TypeError(
            "The handler is no function of a turn. Define it with `async def` or `def`, with no "
            "`yield`, and pass it without calling it."
        )
    if any(map(inspect.iscoroutinefunction, layers)) or _is_lambda_of_async(layers[0]):
        return handler  # type: ignore[return-value]
    return _InThread(handler).handle


def _layers(handler: Any) -> Iterator[Any]:
    """The function that a call runs, and those that it stands for."""
    if isinstance(handler, partial):
        yield from _layers(handler.func)
        return
    is_object = callable(handler) and not (inspect.isroutine(handler) or inspect.isclass(handler))
    yield type(handler).__call__ if is_object else handler
    if wrapped := inspect.getattr_static(handler, "__wrapped__", None):
        yield from _layers(wrapped)
    elif inspect.ismethod(handler):
        yield from _layers(handler.__func__)


def _is_lambda_of_async(function: Any) -> bool:
    """A lambda cannot be declared async, so it goes by what it names."""
    if getattr(function, "__name__", "") != "<lambda>":
        return False
    names = function.__code__.co_names
    named = [*map(function.__globals__.get, names), *(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            named.append(cell.cell_contents)
    named += [inspect.getattr_static(each, name, None) for each in named for name in names]
    return any(
        any(map(inspect.iscoroutinefunction, _layers(each)))
        or getattr(inspect.getmodule(each), "__name__", "").lstrip("_").startswith("asyncio")
        for each in named
    )


class _InThread:
    """Of one agent. Nothing can end a thread, so one that was cancelled holds the next back."""

    def __init__(self, handler: Callable[[Any], object]) -> None:
        self._handler = handler
        self._last: _Outcome | None = None

    async def handle(self, turn: Turn) -> None:
        # It may act as the agent by another client or program.
        await turn.begin()
        if self._last is not None:
            await asyncio.wrap_future(self._last)
        portal = Portal(asyncio.get_running_loop())
        self._last = outcome = _Outcome()
        outcome.set_running_or_notify_cancel()
        threading.Thread(
            target=contextvars.copy_context().run,
            args=(self._run, portal.blocking(turn), outcome),
            name=f"compass @{turn.agent.handle}",
            daemon=True,
        ).start()
        try:
            result, error = await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            portal.shut()
            raise
        if error is not None:
            raise error
        if inspect.isawaitable(result):
            await result

    def _run(self, turn: object, outcome: _Outcome) -> None:
        try:
            outcome.set_result((self._handler(turn), None))
        except BaseException as error:
            outcome.set_result((None, error))
