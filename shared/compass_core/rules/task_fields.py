"""What the fields of a task may hold, and how a request names a task or a page of them."""

import re
from typing import NamedTuple

from compass.names import fold
from compass.v1 import task_pb2 as pb
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import parse_id
from compass_core.rules.names import check_label, quoted, refuse_nul
from compass_core.rules.paging import Paging, bad_token
from compass_core.settings import Limits

# As stored, by their value on the wire.
STATUSES = {
    pb.TASK_STATUS_TODO: "todo",
    pb.TASK_STATUS_IN_PROGRESS: "in_progress",
    pb.TASK_STATUS_BLOCKED: "blocked",
    pb.TASK_STATUS_DONE: "done",
    pb.TASK_STATUS_CANCELED: "canceled",
}

_NUMBER = re.compile(r"[0-9]{1,10}")
_DEFAULT_PAGE_SIZE = 100
_MOST_PAGE_SIZE = 1_000


class TaskKey(NamedTuple):
    """One half names the task, and the other matches no row."""

    id: str
    number: int


def parse_task(typed: str) -> TaskKey:
    digits = fold(typed).removeprefix("#")
    return TaskKey(parse_id(typed), int(digits) if _NUMBER.fullmatch(digits) else 0)


def unknown_task(typed: str) -> NotFound:
    return NotFound(
        f"There is no task {quoted(typed)} in this workspace. Give its number, such as 12, or "
        "its id; listing the tasks shows both."
    )


def stored_status(status: "pb.TaskStatus.ValueType") -> str:
    if status not in STATUSES:
        names = ", ".join(STATUSES.values()).upper()
        raise InvalidArgument(f"{status} is not a task status. Use one of: {names}.")
    return STATUSES[status]


def clean_title(text: str) -> str:
    title = text.strip()
    if not title:
        raise InvalidArgument("The title is blank. Say in a few words what is to be done.")
    check_label(title, "title")
    return title


def clean_label(text: str, what: str, limits: Limits) -> str:
    label = text.strip()
    check_label(label, what, limits.max_name_length)
    return label


def checked_text(text: str, what: str, limits: Limits) -> str:
    refuse_nul(text, what)
    if (size := len(text.encode())) > limits.max_message_bytes:
        raise InvalidArgument(
            f"The {what} has {size} bytes; the limit is {limits.max_message_bytes}. Shorten it, "
            "and put the rest in further comments."
        )
    return text


def bounded_paging(listing: str, size: int, token: str) -> Paging:
    return Paging(listing, min(size or _DEFAULT_PAGE_SIZE, _MOST_PAGE_SIZE), token)


def number_after(paging: Paging, at_first: int) -> int:
    """The number that the previous page ended on."""
    key = paging.after()
    if key and not _NUMBER.fullmatch(key):
        raise bad_token()
    return int(key) if key else at_first
