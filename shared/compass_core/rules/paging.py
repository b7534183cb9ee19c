"""Pages that resume after a sort key, so that each costs its own size and skips nothing."""

import base64
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Generic, TypeVar

from compass_core.errors import InvalidArgument
from compass_core.ids import NO_ID, parse_id

Row = TypeVar("Row")
Item = TypeVar("Item")

_MOST_NAMED = 1_000


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    items: list[Item]
    # Empty on the last page.
    next_token: str


@dataclass(frozen=True, slots=True)
class Paging:
    # Names the list, so that a token from another one is refused.
    listing: str
    # 0: everything.
    size: int
    token: str

    @property
    def most_rows(self) -> int:
        """One more than fits, which tells whether another page follows."""
        return (self.size or 2**32) + 1

    def after(self) -> str:
        """The sort key that the previous page ended on. Empty for the first page."""
        if not self.token:
            return ""
        try:
            listing, _, key = base64.urlsafe_b64decode(self.token).decode().partition(":")
        except ValueError:
            raise bad_token() from None
        if listing != self.listing or not key or "\0" in key:
            raise bad_token()
        return key

    def after_id(self) -> str:
        return id_in_token(self.after())

    def token_after(self, key: str) -> str:
        return base64.urlsafe_b64encode(f"{self.listing}:{key}".encode()).decode()

    def page(
        self, rows: Sequence[Row], key: Callable[[Row], str], item: Callable[[Row], Item]
    ) -> Page[Item]:
        """Cut up to `most_rows` sorted rows down to a page."""
        kept = rows[: self.most_rows - 1]
        token = self.token_after(key(kept[-1])) if len(rows) > len(kept) else ""
        return Page([item(row) for row in kept], token)


def id_in_token(key: str) -> str:
    """A sort key that must be an id. The empty key becomes one that sorts before all others."""
    if key and parse_id(key) != key:
        raise bad_token()
    return key or NO_ID


def bad_token() -> InvalidArgument:
    return InvalidArgument(
        "The page_token is not from this list. Send the last next_page_token, or none to restart."
    )


def refuse_too_many(named: Sized, things: str) -> None:
    """For a read that names what it wants, where others ask for a page."""
    if len(named) > _MOST_NAMED:
        raise InvalidArgument(
            f"The request names {len(named)} {things}; the limit is {_MOST_NAMED}. "
            "Send them in parts."
        )
