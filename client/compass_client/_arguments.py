"""Refuses arguments of a wrong type, which would otherwise lose data or fail much later.

Errors name types and never values, which may be secret.
"""

from collections.abc import Iterable, Mapping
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
