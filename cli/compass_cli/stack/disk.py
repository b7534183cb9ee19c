"""Recognising a full disk. No log can be relied on to say so, since the logs are on it too."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compass_core.errors import StartupError

# PostgreSQL needs 16 MiB at a time for its log, and removes a file that it could not finish.
_LEAST_BYTES = 32 * 2**20
_LEAST_FILES = 16


def why_full(folder: Path) -> str | None:
    """The cause and the cure, if the folder's disk has too little room for PostgreSQL."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return None
    free = disk.f_bavail * disk.f_frsize
    if free < _LEAST_BYTES:
        return _full(folder, f"{free // 2**20} MiB free")
    if disk.f_files and disk.f_favail < _LEAST_FILES:
        return _full(folder, "no free inodes")
    return None


@contextmanager
def blaming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # An initdb that failed has given back the room that it took.
        if os.strerror(errno.ENOSPC) in str(error):
            raise StartupError(why_full(folder) or _full(folder, "too little free")) from None
        # The failure may have another cause, so it is quoted too.
        if full := why_full(folder):
            raise StartupError(f"{full} The start failed with: {error}") from None
        raise


def _full(folder: Path, left: str) -> str:
    return (
        f"No space left: the disk that holds {folder} is full ({left}). Free some, or move the "
        "folder to another disk and name it with --data."
    )
