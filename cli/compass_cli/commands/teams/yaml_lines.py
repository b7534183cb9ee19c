"""Reads YAML with the line of each part, and every scalar as the text that was typed."""

import re

import yaml

Path = tuple[str | int, ...]

_MOST_PARTS = 200_000
_NULLS = "", "~", "null", "Null", "NULL"


class Mistake(Exception):
    def __init__(self, line: int, text: str) -> None:
        super().__init__(f"Line {line}: {text}")
        self.line = line


class Document:
    def __init__(self, data: bytes) -> None:
        self._lines: dict[Path, int] = {(): 1}
        self._parts = 0
        try:
            root = yaml.compose(data, yaml.BaseLoader)
            self.value = None if root is None else self._read(root, ())
        except yaml.reader.ReaderError as error:
            line = data[: error.position].count(b"\n") + 1
            raise Mistake(line, "This is not plain text. Save the file as UTF-8.") from None
        except yaml.MarkedYAMLError as error:
            raise _explained(error, data) from None
        except RecursionError:
            raise Mistake(1, "The file is nested too deeply, or an alias holds itself.") from None

    def line(self, path: Path) -> int:
        """Of that part, or else of the nearest that holds it."""
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]

    def _read(self, node: yaml.Node, path: Path) -> object:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise Mistake(self.line(path), f"The file has over {_MOST_PARTS:,} parts. Split it.")
        if isinstance(node, yaml.SequenceNode):
            return [self._read(each, (*path, index)) for index, each in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        # In a list, `null` is a name.
        is_listed = bool(path) and isinstance(path[-1], int)
        assert isinstance(node, yaml.ScalarNode)
        return None if not (node.style or is_listed) and node.value in _NULLS else _text(node)

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, object]:
        own: dict[str, object] = {}
        lines: dict[str, int] = {}
        merged: list[yaml.Node] = []
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise Mistake(line, "A key must be plain text. Quote it.")
            if key.value in lines:
                raise Mistake(
                    line,
                    f"The key {key.value!r} is repeated from line {lines[key.value]}. Keep one.",
                )
            lines[key.value] = self._lines[*path, key.value] = line
            if key.value == "<<" and not key.style:
                merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
            else:
                own[_text(key)] = self._read(value, (*path, key.value))
        for each in merged:
            if not isinstance(defaults := self._read(each, (*path, "<<")), dict):
                raise Mistake(lines["<<"], "`<<` takes a mapping, or an alias of one.")
            own = defaults | own
        return own


def _text(node: yaml.ScalarNode) -> str:
    """JSON writes an emoji as two escapes, which the library leaves apart."""
    return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _explained(error: yaml.MarkedYAMLError, data: bytes) -> Mistake:
    mark, problem = error.problem_mark, error.problem or ""
    said = ", ".join(filter(None, (error.context, problem)))
    if "'\\t'" in problem:
        cure = "Indent with spaces, not tabs."
    elif ":\N{NO-BREAK SPACE}".encode() in data:
        cure = "A colon is followed by a no-break space, as pasting leaves. Type a plain space."
    elif data.lstrip().startswith(b"```"):
        cure = "Take out the lines of backticks."
    elif re.search("alias|anchor|'[@`%]'", said):
        cure = "Put quotes around a text that begins with @, *, & or `."
    elif "single document" in said:
        cure = "Keep one team in a file."
    else:
        cure = "Check its indentation and brackets, and quote a text that holds `: `."
    if (opened := error.context_mark) and mark and opened.line != mark.line:
        said += f" (that began on line {opened.line + 1})"
    return Mistake(mark.line + 1 if mark else 1, f"This is not YAML: {said}. {cure}")
