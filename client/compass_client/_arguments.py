"""Refuses arguments of a wrong type, which would otherwise lose data or fail much later.

Errors name types and never values, which may be secret.
"""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")


def one_or_many(given: Item | Iterable[Item], kinds: tuple[type, ...], expected: str) -> list[Item]:
    """`expected` is the text of the error, with `{found}` for the type that was given."""
    # Iterating a mapping drops its values, and iterating bytes gives numbers.
    is_many = isinstance(given, Iterable) and not isinstance(
        given, str | bytes | bytearray | Mapping
    )
    items: list[Item] = list(given) if is_many else [given]  # type: ignore[arg-type, list-item]
    for item in items:
        if not isinstance(item, kinds):
            found = f"{type(given).__name__} of " * is_many + type(item).__name__
            raise TypeError(expected.format(found=found))
    return items


def strings(given: Iterable[str]) -> list[str]:
    return one_or_many(given, (str,), "Pass a string or a list of strings, not {found}.")


def check_handler(handler: object) -> None:
    if not _may_be_async(handler):
        raise TypeError(
            "The handler is not an async function. Define it with `async def`, pass it without "
            "calling it, and run blocking work in it with `await asyncio.to_thread(...)`."
        )


def _may_be_async(handler: object) -> bool:
    if inspect.iscoroutinefunction(handler):
        return True
    if isinstance(handler, partial):
        return _may_be_async(handler.func)
    if (wrapped := getattr(handler, "__wrapped__", None)) and _may_be_async(wrapped):
        return True
    if inspect.isroutine(handler):
        # A lambda cannot be declared async, and is the usual way to bind a coroutine's arguments.
        return handler.__name__ == "<lambda>"
    return callable(handler) and _may_be_async(type(handler).__call__)
