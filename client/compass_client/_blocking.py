"""Lets a thread use the SDK's async objects, whose calls run on an event loop while it waits."""

import asyncio
import concurrent.futures
import io
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import wraps
from inspect import getmembers, isawaitable, isfunction
from typing import Any

from compass_client._calls.requests import Result
from compass_client._errors import CompassError
from compass_client._mail import Batch, Delivery

_END = object()
_STAND_INS: dict[type, type["Blocking"]] = {}


class Portal:
    def __init__(self, loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self._loop = loop
        self._calls: set[asyncio.Task[Any] | None] = set()
        self._is_shut = False

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs, loop = _original(args), _original(kwargs), self._loop()
        # A plain function was handed this, and has passed it on to a coroutine.
        if asyncio._get_running_loop() is loop:
            return function(*args, **kwargs)
        if self._is_shut:
            raise asyncio.CancelledError
        running = asyncio.run_coroutine_threadsafe(self._run(function, args, kwargs), loop)
        try:
            return self.blocking(running.result())
        except concurrent.futures.CancelledError:
            if not self._is_shut:
                raise CompassError("The client was closed during this call.") from None
            raise asyncio.CancelledError from None  # Which `except Exception` lets pass.
        finally:
            running.cancel()  # After a Ctrl-C.

    def shut(self) -> None:
        """On the loop: cancel the calls that are under way, and all later ones."""
        self._is_shut = True
        for task in filter(None, self._calls):
            task.cancel()

    def blocking(self, value: Any) -> Any:
        """The same, with a stand-in for whatever has async methods."""
        if stand_in := _STAND_INS.get(type(value)):
            made = object.__new__(stand_in)
            made._target, made._portal = value, self
            return made
        match value:
            case Delivery(_reader=reader) if reader is not None:
                return replace(value, _reader=self.blocking(reader))
            case Result(files=files):
                return replace(value, files=self.blocking(files))
            case Batch(deliveries=mail, pins=pins):
                return replace(value, deliveries=self.blocking(mail), pins=self.blocking(pins))
            case AsyncIterator():
                return self._iterate(value)
        return _mapped(self.blocking, value)

    async def _run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._is_shut:
            raise asyncio.CancelledError
        self._calls.add(task := asyncio.current_task())
        try:
            return await result if isawaitable(result := function(*args, **kwargs)) else result
        finally:
            self._calls.discard(task)

    def _iterate(self, items: AsyncIterator[Any]) -> Iterator[Any]:
        """One that is dropped is closed by its loop."""
        while (item := self.call(anext, items, _END)) is not _END:
            yield item


class Blocking:
    """A subclass has each public method and attribute of the class that it is `of`."""

    _target: Any
    _portal: Portal

    def __init_subclass__(cls, of: type | None = None) -> None:
        if of is not None:
            _STAND_INS[of] = cls
            for name, method in getmembers(of, isfunction):
                if not (name.startswith("_") or name in vars(cls)):
                    setattr(cls, name, _blocking_method(method))

    def __getattr__(self, name: str) -> Any:
        value = getattr(object.__getattribute__(self, "_target"), name)
        if not name.startswith("_") and type(value := self._portal.blocking(value)) is list:
            setattr(self, name, value)  # Its user may sort it, or pop from it.
        return value

    def __eq__(self, other: object) -> bool:
        return bool(self._target == (other._target if isinstance(other, Blocking) else other))

    def __hash__(self) -> int:
        return hash(self._target)

    def __repr__(self) -> str:
        return repr(self._target)


def _blocking_method(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Blocking, /, *args: Any, **kwargs: Any) -> Any:
        return self._portal.call(method, self._target, *args, **kwargs)

    return call


def _original(value: Any) -> Any:
    if isinstance(value, Blocking):
        return value._target
    # Here, as it may block or make calls itself.
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        value = list(value)
    return _mapped(_original, value)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    if type(value) is dict:
        return {key: change(each) for key, each in value.items()}
    return value
