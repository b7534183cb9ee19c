"""Sending and reading files, a chunk at a time."""

import asyncio
import io
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

from compass.files import CHUNK_BYTES
from compass.v1 import comms_pb2, file_pb2
from compass_client._arguments import one_or_many
from compass_client._calls.base import Calls
from compass_client._files import File

_NOT_FILES = "Files are paths, files of a message, or a dict of bytes by name, not {found}."

Source = str | os.PathLike[str] | File
Files = Source | Iterable[Source] | Mapping[str, bytes]


class FileCalls(Calls):
    def files_of(self, message: comms_pb2.Message) -> list[File]:
        """A message's files, to be read with this client's key."""
        return [self._file(block.file) for block in message.blocks if block.HasField("file")]

    async def get_file(self, file_id: str) -> File:
        # Past the end of any file, so that no bytes come.
        return self._file((await self._read_file(file_id, 2**62)).file)

    async def upload_file(self, name: str, opened: BinaryIO) -> comms_pb2.MessageBlock:
        """Send all of an open file that can seek. Post the block within an hour, as content."""
        size = opened.seek(0, os.SEEK_END)
        opened.seek(0)
        return await self._upload(name, size, _chunks_of(opened))

    def _file(self, file: comms_pb2.File) -> File:
        return File(file.id, file.name, file.size, partial(self._read_file, file.id))

    async def _read_file(self, file_id: str, offset: int) -> file_pb2.ReadFileResponse:
        request = file_pb2.ReadFileRequest(file_id=file_id, offset=offset)
        return await self._call(self._connection.files.ReadFile, request)

    async def _upload_all(self, files: Files) -> list[comms_pb2.MessageBlock]:
        if isinstance(files, io.IOBase):  # Its lines would be taken for paths.
            raise TypeError(_NOT_FILES.format(found="an open file"))
        if isinstance(files, Mapping):
            for content in files.values():
                if not isinstance(content, bytes):
                    raise TypeError(_NOT_FILES.format(found=f"a dict of {type(content).__name__}"))
            return [
                await self._upload(name, len(content), _chunks_of(io.BytesIO(content)))
                for name, content in files.items()
            ]
        blocks = []
        sources: list[Source] = one_or_many(files, (str, os.PathLike, File), _NOT_FILES)
        for source in sources:
            if isinstance(source, File):
                blocks.append(await self._upload(source.name, source.size, source.chunks()))
                continue
            with await asyncio.to_thread(Path(source).open, "rb") as opened:
                size = os.fstat(opened.fileno()).st_size
                blocks.append(await self._upload(Path(source).name, size, _chunks_of(opened)))
        return blocks

    async def _upload(
        self, name: str, expected_size: int, chunks: AsyncIterator[bytes]
    ) -> comms_pb2.MessageBlock:
        file = comms_pb2.File(name=name.encode(errors="replace").decode())
        chunk = await anext(chunks, b"")
        while chunk or not file.id:
            request = file_pb2.WriteFileRequest(
                file_id=file.id, offset=file.size, data=chunk, expected_size=expected_size
            )
            file.id = (await self._call(self._connection.files.WriteFile, request)).file_id
            file.size += len(chunk)
            # A log may have grown since its end was read.
            chunk = await anext(chunks, b"") if len(chunk) == CHUNK_BYTES else b""
        return comms_pb2.MessageBlock(file=file)


async def _chunks_of(opened: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await asyncio.to_thread(opened.read, CHUNK_BYTES):
        yield chunk
