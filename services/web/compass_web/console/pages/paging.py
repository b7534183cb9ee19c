"""Cuts a list into numbered pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from compass_web.console.visit import Visit

T = TypeVar("T")

PAGE_SIZE = 50


@dataclass(frozen=True)
class Sheet(Generic[T]):
    rows: Sequence[T]
    number: int
    has_next: bool


def page_number(visit: Visit) -> int:
    typed = visit.query("page")
    return max(int(typed), 1) if typed.isdecimal() and len(typed) < 7 else 1


def sheet(visit: Visit, rows: Sequence[T]) -> Sheet[T]:
    """The page that was asked for, or the last one if the list has shrunk since."""
    number = min(page_number(visit), max(len(rows) - 1, 0) // PAGE_SIZE + 1)
    end = number * PAGE_SIZE
    return Sheet(rows[end - PAGE_SIZE : end], number, has_next=len(rows) > end)
