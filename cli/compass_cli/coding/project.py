"""A project folder's settings files: what connecting would make of them, and writing that."""

import difflib
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from compass_cli.coding import connection as connections
from compass_cli.coding.harnesses import Harness, server
from compass_cli.coding.merging import Change, changed, set_hooks, set_server
from compass_cli.stack.files import write_private


class Edit(NamedTuple):
    name: str
    # None for a file that does not exist.
    before: str | None
    after: str | None

    def diff(self) -> list[str]:
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        return list(difflib.unified_diff(before, after, self.name, self.name, n=0, lineterm=""))


class Project:
    def __init__(self, folder: Path, harness: Harness) -> None:
        self.folder = folder.resolve()
        self._harness = harness
        self.connection = connections.folder_for(harness.name, str(self.folder))
        # The files as they were before they had anything of ours.
        self._originals = Path(self.connection, "originals.json")

    @classmethod
    def around(cls, folder: Path, harness: Harness) -> "Project | None":
        """The nearest that is connected."""
        projects = (cls(each, harness) for each in (folder, *folder.parents))
        return next((p for p in projects if Path(connections.file_in(p.connection)).exists()), None)

    def wakes(self) -> bool:
        return f" --wake {self._harness.name} " in (self._read(self._harness.hooks_file) or "")

    def edits_to_connect(self, *, wake: bool) -> list[Edit]:
        if Path(self.connection).resolve().is_relative_to(self.folder):
            raise click.ClickException(
                f"The key would be kept inside {self.folder}, where it might be committed. "
                "Run this in a project's folder, or set XDG_DATA_HOME to somewhere else."
            )
        edits = []
        for name, change in self._additions(wake).items():
            text = self._read(name)
            edits.append(Edit(name, text, self._changed(name, text, change)))
        return [edit for edit in edits if edit.before != edit.after]

    def edits_to_undo(self) -> list[Edit]:
        originals = self._load_originals()
        edits = []
        for name, removal in self._removals().items():
            text = self._read(name)
            after = self._changed(name, text, removal)
            if after == (text or ""):
                continue
            is_as_we_left_it = name in originals and any(
                text == self._changed(name, originals[name], self._additions(wake)[name])
                for wake in (True, False)
            )
            edits.append(Edit(name, text, originals[name] if is_as_we_left_it else after or None))
        return edits

    def remember_originals(self, edits: list[Edit]) -> None:
        originals = self._load_originals()
        for name, before, _ in edits:
            if self._changed(name, before, self._removals()[name]) == (before or ""):
                originals[name] = before
        write_private(self._originals, json.dumps(originals))

    def apply(self, edit: Edit) -> None:
        named = self.folder / edit.name
        if edit.after is None and not named.is_symlink():
            named.unlink()
            if named.parent != self.folder:
                with suppress(OSError):
                    named.parent.rmdir()
            return
        path = named.resolve()
        path.parent.mkdir(exist_ok=True)
        path.touch()
        mode = path.stat().st_mode
        # A link is the user's to remove, so its target is only emptied.
        emptied = "" if edit.name.endswith(".toml") else "{}\n"
        write_private(path, emptied if edit.after is None else edit.after)
        path.chmod(mode)

    def _additions(self, wake: bool) -> dict[str, Change]:
        harness = self._harness
        return {
            harness.hooks_file: partial(set_hooks, harness.hooks(self.connection, wake=wake)),
            harness.servers_file: partial(set_server, harness.servers_key, server(self.connection)),
        }

    def _removals(self) -> dict[str, Change]:
        return {
            self._harness.hooks_file: partial(set_hooks, {}),
            self._harness.servers_file: partial(set_server, self._harness.servers_key, None),
        }

    def _load_originals(self) -> dict[str, str | None]:
        try:
            return dict(json.loads(self._originals.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def _read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_bytes().decode()
        except FileNotFoundError:
            return None
        except UnicodeDecodeError:
            raise self._refusal(name, "it is not UTF-8. Save it as that") from None
        except OSError as error:
            raise self._refusal(name, f"{error.strerror}. Mend that") from None

    def _changed(self, name: str, text: str | None, change: Change) -> str:
        try:
            return changed(text or "", change, is_toml=name.endswith(".toml"))
        except ValueError as error:
            raise self._refusal(name, str(error)) from None

    def _refusal(self, name: str, reason: str) -> click.ClickException:
        return click.ClickException(f"Cannot edit {self.folder / name}: {reason}, then try again.")
