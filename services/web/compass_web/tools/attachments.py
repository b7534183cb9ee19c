"""The data and files of messages."""

import codecs
import json
from typing import Any

from pydantic import Field, field_validator

from compass_web.tools.results import Result, compact
from compass_web.tools.session import Session
from compass_web.tools.tool import Arguments, Fields, Name, tool

_READ_BYTES = 20_000


class TextFile(Fields):
    name: Name
    text: str


class Attaching(Fields):
    data: str = Field("", description="JSON text, for programs. Nothing in it is a mention.")
    # Contents and never paths, which would name the server's own files.
    files: list[TextFile] = Field([], description="Files to send along: their contents, not paths.")

    @field_validator("data", mode="before")
    @classmethod
    def _as_json_text(cls, sent: object) -> str:
        text = sent.strip() if isinstance(sent, str) else json.dumps(sent)
        try:
            json.loads(text or "null")
        except (ValueError, RecursionError) as error:
            if not text.startswith(("{", "[")):
                return json.dumps(sent)  # It can only be meant as a string.
            raise ValueError(f"It is not JSON: {error}") from None
        return text

    @field_validator("files")
    @classmethod
    def _named_apart(cls, files: list[TextFile]) -> list[TextFile]:
        if len({each.name for each in files}) < len(files):
            raise ValueError("Two have the same name. Give each its own")
        return files

    def attachments(self) -> dict[str, Any]:
        """As arguments of the SDK's `post`."""
        files = {each.name: each.text.encode() for each in self.files}
        return {"data": json.loads(self.data or "null"), "files": files}


class ReadFile(Arguments):
    file_id: Name = Field(description="An `id` from a message's `files`.")
    offset: int = Field(0, ge=0, lt=2**62, description="The `nextOffset` of the previous result.")


async def read_file(session: Session, given: ReadFile) -> Result:
    """Read part of a message's file as UTF-8 text."""
    file = await session.client.get_file(given.file_id)
    data = b""
    async for chunk in file.chunks(given.offset):
        if len(data := (data + chunk)[:_READ_BYTES]) == _READ_BYTES:
            break
    is_last = given.offset + len(data) >= file.size
    # A character that is cut in two is left for the next call.
    text, used = codecs.utf_8_decode(data, "replace", is_last)
    more = compact(nextOffset=0 if is_last else given.offset + used)
    if text.encode() != data[:used]:
        more["hint"] = "Bytes that are not UTF-8 show as U+FFFD. `compass file get` has them whole."
    return {"name": file.name, "size": file.size, "text": text, **more}


TOOLS = [tool(read_file, read_only=True)]
