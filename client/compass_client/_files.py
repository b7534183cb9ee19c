"""A file of a message, as its reader has it."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from compass.v1 import comms_pb2, file_pb2

# `/dev/stdout` may lead to a file that others are writing, which must not be replaced.
_OPEN_FILES = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")


@dataclass(frozen=True, slots=True)
class File:
    """A file of a message. Its name is its author's text, so never make a path of it."""

    id: str
    name: str
    size: int
    _read: Callable[[int], Awaitable[file_pb2.ReadFileResponse]] = field(repr=False, compare=False)

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    async def chunks(self, offset: int = 0) -> AsyncIterator[bytes]:
        """Its bytes from there on, up to 1 MiB at a time."""
        while chunk := (await self._read(offset)).data:
            yield chunk
            if (offset := offset + len(chunk)) >= self.size:
                return

    async def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to that path. A file that is there is replaced only once all has arrived."""
        target = Path(path)
        is_special = target.exists() and not target.is_file()
        if is_special or os.fspath(path).endswith(os.sep) or target.parent in _OPEN_FILES:
            await self._write_to(path, "ab")  # Such as a pipe. A folder refuses.
            return
        target = target.resolve()
        draft = target.with_name(f".compass-{secrets.token_hex(8)}")
        try:
            draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
            await self._write_to(draft, "wb")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    async def _write_to(self, path: str | os.PathLike[str], mode: str) -> None:
        with await asyncio.to_thread(open, path, mode) as output:
            async for chunk in self.chunks():
                await asyncio.to_thread(output.write, chunk)


class FileReader(Protocol):
    def files_of(self, message: comms_pb2.Message) -> list[File]: ...
