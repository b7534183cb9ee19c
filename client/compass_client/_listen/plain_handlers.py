"""Tells a plain function from an async one, and runs it in a thread."""

import asyncio
import concurrent.futures
import contextvars
import dis
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from compass_client._blocking import Portal
from compass_client._listen.turn import Handler, Turn

# An async function of a `Turn`, or a plain one of a `SyncTurn`.
AnyHandler = Handler | Callable[[Any], object]
_Outcome = concurrent.futures.Future[tuple[object, BaseException | None]]

# Nothing can end a thread. One that was cancelled holds the next turn back for this long.
_STOPPING_SECONDS = 2
_NO_HANDLER = (
    "The handler is no function of a turn. Define it with `async def` or `def`, with no `yield`, "
    "and pass it without calling it."
)


def as_async(handler: AnyHandler) -> Handler:
    layers = list(_layers(handler))
    never_runs = inspect.isgeneratorfunction, inspect.isasyncgenfunction, inspect.isclass
    if not callable(handler) or any(test(each) for test in never_runs for each in layers):
        raise TypeError(_NO_HANDLER)
    if any(map(inspect.iscoroutinefunction, layers)) or _needs_the_loop(_callee(layers[0])):
        return handler  # type: ignore[return-value]
    return partial(_in_thread, handler)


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


def _callee(function: Any) -> object:
    """What a lambda calls, which is all that tells whether it is async."""
    if getattr(function, "__name__", "") != "<lambda>":
        return None
    code = function.__code__
    arguments = reversed(code.co_varnames[: code.co_argcount])
    scope = function.__globals__ | dict(
        zip(arguments, reversed(function.__defaults__ or ()), strict=False)
    )
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            scope[name] = cell.cell_contents
    loads = [each for each in dis.get_instructions(code) if "LOAD_" in each.opname]
    found = scope.get(loads[0].argval) if loads else None
    for each in takewhile(lambda each: each.opname in ("LOAD_ATTR", "LOAD_METHOD"), loads[1:]):
        found = inspect.getattr_static(found, each.argval, None)
    return found


def _needs_the_loop(callee: object) -> bool:
    if callee is asyncio.to_thread or callee is asyncio.run:
        return False
    module = getattr(inspect.getmodule(callee), "__name__", "")
    return module.startswith("asyncio") or any(map(inspect.iscoroutinefunction, _layers(callee)))


async def _in_thread(handler: Callable[[Any], object], turn: Turn) -> None:
    # It may act as the agent by another client or program.
    await turn.begin()
    loop, outcome = asyncio.get_running_loop(), _Outcome()
    portal = Portal(lambda: loop)
    outcome.set_running_or_notify_cancel()
    threading.Thread(
        target=contextvars.copy_context().run,
        args=(_run, handler, portal.blocking(turn), outcome),
        name=f"compass @{turn.agent.handle}",
        daemon=True,
    ).start()
    try:
        result, error = await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        portal.shut()
        await asyncio.wait([asyncio.wrap_future(outcome)], timeout=_STOPPING_SECONDS)
        raise
    if error is not None:
        raise error
    if inspect.isawaitable(result):
        await result
    elif inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError(_NO_HANDLER)


def _run(handler: Callable[[Any], object], turn: object, outcome: _Outcome) -> None:
    try:
        outcome.set_result((handler(turn), None))
    except BaseException as error:
        outcome.set_result((None, error))
