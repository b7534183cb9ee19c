"""Which Codex sessions of a project have a window. Its daemon runs the others on, unseen.

Nothing says which window a session is in. So a session claims every window that it may be in, from
whichever sessions had them, and is open while all of those are.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

from compass_cli.coding.connection import Connection

# Process ids by session, the last used last. None is an editor, which cannot be watched.
Claims = dict[str, list[int] | None]

_MOST_SESSIONS = 200
# Codex's processes that show no session.
_HELPERS = {"app-server", "queue", "sandbox"}


def note_typing(connection: Connection, session_id: str, project: str) -> None:
    with _claims(connection) as claims:
        windows = _windows_in(project)
        own = [each for each in claims.get(session_id) or () if each in windows]
        _claim(claims, session_id, own or _likeliest(claims, windows) or None)


def note_opening(connection: Connection, session_id: str, project: str) -> bool:
    """It was started or resumed. False if that was known."""
    with _claims(connection) as claims:
        if session_id in claims and _are_open(claims[session_id]):
            return False
        _claim(claims, session_id, _likeliest(claims, _windows_in(project)))
        return True


def known_sessions(connection: Connection) -> dict[str, bool]:
    """Whether each is open, the last used first."""
    with _claims(connection) as claims:
        return {each: _are_open(claims[each]) for each in reversed(claims)}


def is_unseen(connection: Connection, session_id: str) -> bool:
    with _claims(connection) as claims:
        return not _are_open(claims.get(session_id))


def is_within(folder: str, project: str) -> bool:
    return os.path.join(os.path.realpath(folder), "").startswith(
        os.path.join(os.path.realpath(project), "")
    )


def _likeliest(claims: Claims, windows: list[int]) -> list[int]:
    taken = {window for each in claims.values() for window in each or ()}
    return [each for each in windows if each not in taken] or windows


def _claim(claims: Claims, session_id: str, windows: list[int] | None) -> None:
    for other, theirs in claims.items():
        if set(theirs or ()) & set(windows or ()):
            claims[other] = []
    claims.pop(session_id, None)
    claims[session_id] = windows


@contextmanager
def _claims(connection: Connection) -> Iterator[Claims]:
    os.makedirs(connection.folder, 0o700, exist_ok=True)
    with open(os.path.join(connection.folder, "windows.json"), "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        claims: Claims = {}
        with suppress(ValueError):
            claims = json.loads(file.read())
        before = list(claims.items())
        yield claims
        if list(claims.items()) != before:
            file.truncate(0)
            json.dump(dict(list(claims.items())[-_MOST_SESSIONS:]), file)


def _are_open(windows: list[int] | None) -> bool:
    return windows is None or (bool(windows) and all(map(_is_running, windows)))


def _is_running(process_id: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    return False


def _windows_in(project: str) -> list[int]:
    import psutil

    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] != "codex" or _HELPERS & set((words := process.cmdline())[1:2]):
                continue
            chosen = next((b for a, b in pairwise(words) if a in ("-C", "--cd")), "")
            if is_within(os.path.join(process.cwd(), chosen), project):
                found.append(process.pid)
    return found
