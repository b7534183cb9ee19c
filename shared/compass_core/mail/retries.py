"""When, and in what batches, the messages that turns left undone come again."""

from collections.abc import Sequence
from itertools import takewhile

from compass_core.mail.records import Inbox, Retry

_UNLISTED_SECONDS = 5


def seconds_until_due(inbox: Inbox) -> float:
    """When the inbox must be read again although nothing has happened, or 0 for never."""
    if inbox.retries and inbox.backoff_seconds:
        return inbox.backoff_seconds
    resting = (each.wait_seconds for each in inbox.retries if each.wait_seconds > 0)
    return next(resting, _UNLISTED_SECONDS if inbox.unlisted_retries else 0)


def next_batch(due: Sequence[Retry]) -> list[Retry]:
    """Only of those that failed together."""
    first = due[0]

    def failed_with_first(each: Retry) -> bool:
        return (each.most_together, each.wait_seconds) == (first.most_together, first.wait_seconds)

    return list(takewhile(failed_with_first, due[: first.most_together]))
