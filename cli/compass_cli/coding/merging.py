"""Putting our entries into the text of a settings file, and taking them out, among the user's."""

import copy
import json
import re
import tomllib
from collections.abc import Callable, MutableMapping
from typing import Any

import tomlkit

from compass_cli.coding.harnesses import Entry, is_our_hook, is_our_server

Settings = MutableMapping[str, Any]
Change = Callable[[Settings], None]

_BOM = "\ufeff"
_SERVER = "compass"


def set_hooks(wanted: dict[str, list[Entry]], settings: Settings) -> None:
    """Leaves exactly these of ours. One that is there only gains the options that it lacks."""
    events = _section(settings, "hooks", dict)
    for event in dict.fromkeys([*events, *wanted]):
        if event not in wanted and not isinstance(events[event], list):
            continue
        groups = _section(events, event, list)
        ours = [hook["command"] for group in groups for hook in _our_hooks(group)]
        if ours == [hook["command"] for hook in wanted.get(event, ())]:
            present = (hook for group in groups for hook in _our_hooks(group))
            for hook, new in zip(present, wanted.get(event, ()), strict=True):
                hook.update({name: value for name, value in new.items() if name not in hook})
            continue
        for group in [group for group in groups if _our_hooks(group)]:
            group["hooks"] = [hook for hook in group["hooks"] if not is_our_hook(hook)]
            if not group["hooks"]:
                groups.remove(group)
        if event in wanted:
            groups.append({"hooks": wanted[event]})
        _put(events, event, groups)
        _put(settings, "hooks", events)


def set_server(key: str, wanted: Entry | None, settings: Settings) -> None:
    servers = _section(settings, key, dict)
    is_ours = is_our_server(servers.get(_SERVER))
    if wanted is None:
        if is_ours:
            del servers[_SERVER]
            if not servers:
                del settings[key]
    elif is_ours:
        # Whatever the user added to it, such as a timeout, stays.
        servers[_SERVER].update(wanted)
    elif _SERVER in servers:
        raise ValueError(f"it has an MCP server of its own named {_SERVER}. Rename or remove that")
    elif settings.get(key) is None:
        settings[key] = {_SERVER: wanted}
    elif isinstance(settings, tomlkit.TOMLDocument) and _is_dotted(settings, key):
        # A table here would swallow the keys that follow it.
        entry = tomlkit.inline_table()
        entry.update(wanted)
        settings.add(tomlkit.key([key, _SERVER]), entry)
    else:
        servers[_SERVER] = wanted


def changed(text: str, change: Change, *, is_toml: bool) -> str:
    """The same text if the change changes nothing, and none if it leaves nothing."""
    body = text.removeprefix(_BOM)
    before = _read_toml(body) if is_toml else _read_json(body)
    after = copy.deepcopy(before)
    change(after)
    if after == before:
        return text
    written = _write_toml(body, change, after) if is_toml else _write_json(body, after)
    if "\r\n" in body:
        written = re.sub(r"\r?\n", "\r\n", written)
    return _BOM * text.startswith(_BOM) + written if written.strip() else ""


def _is_dotted(document: tomlkit.TOMLDocument, name: str) -> bool:
    return any(key and key.key == name and key.is_dotted() for key, _ in document.body)


def _section(parent: Settings, key: str, kind: type) -> Any:
    found = parent.get(key)
    if found is None:
        return kind()
    if not isinstance(found, kind):
        raise ValueError(f"`{key}` must be {'a list' if kind is list else 'an object'}. Mend that")
    return found


def _put(parent: Settings, key: str, value: object) -> None:
    if value:
        parent[key] = value
    else:
        parent.pop(key, None)


def _our_hooks(group: object) -> list[Entry]:
    match group:
        case {"hooks": list(hooks)}:
            return list(filter(is_our_hook, hooks))
    return []


def _read_json(text: str) -> Settings:
    try:
        settings = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}, column {error.colno} is not JSON ({error.msg}). "
            "Mend that; JSON has no comments and no trailing commas"
        ) from None
    if not isinstance(settings, dict):
        raise ValueError("it must hold one JSON object. Mend that")
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Entry:
    members: Entry = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"it has the key {key!r} twice, and one would be lost. Join them")
        members[key] = value
    return members


def _write_json(old: str, settings: Settings) -> str:
    if not settings:
        return ""
    indented = re.search(r'^([ \t]+)"', old, re.MULTILINE)
    text = json.dumps(settings, indent=indented[1] if indented else 2, ensure_ascii=False)
    # Half of a surrogate pair can only be written as the escape that it was read from.
    return text.encode(errors="backslashreplace").decode() + "\n"


def _read_toml(text: str) -> Settings:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not TOML: {error}. Mend that") from None


def _write_toml(old: str, change: Change, expected: Settings) -> str:
    document = tomlkit.parse(old)
    change(document)
    text = document.as_string()
    # Where a new table lands among dotted keys and split tables is tomlkit's choice.
    if _read_toml(text) != expected:
        raise ValueError("its MCP servers cannot be edited. Give each a [mcp_servers.NAME] table")
    return text
