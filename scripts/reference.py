"""Writes the manual's tables of commands, settings, MCP tools and RPCs, and a team's schema.

A table stands between `<!-- generated: KIND ARGUMENTS -->` and `<!-- end -->`. With --check, this
fails if a page would change.
"""

import argparse
import ast
import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import click
from pydantic import SecretStr
from pydantic.fields import FieldInfo

from compass import rpcs
from compass.v1 import options_pb2
from compass_cli.commands.table import HEADINGS
from compass_cli.commands.teams.form import TeamFile
from compass_cli.main import compass
from compass_core import settings
from compass_web.tools import TOOLS

DOCS = Path(__file__).resolve().parent.parent / "docs"
BLOCK = re.compile(r"(<!-- generated: (\w+)(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |\n"
        for row in (heading, *rows)
    ]
    lines.insert(1, "|---" * len(heading) + "|\n")
    return "".join(lines)


def commands() -> str:
    return "\n".join(
        f"### {heading}\n\n" + table(("Command", "Does"), command_rows(compass, names, ""))
        for heading, names in HEADINGS.items()
    )


def command_rows(group: click.Group, names: Iterable[str], path: str) -> Iterator[tuple[str, str]]:
    context = click.Context(group)
    for name in names:
        command = group.get_command(context, name)
        if command is None or command.hidden:
            continue
        if isinstance(command, click.Group):
            yield from command_rows(command, command.commands, f"{path}{name} ")
            continue
        options = [
            f"[{record[0].split(', ')[-1].replace('INTEGER RANGE', 'N')}]" + "..." * each.multiple
            for each in command.params
            if isinstance(each, click.Option) and (record := each.get_help_record(context))
        ]
        arguments = " ".join(command.collect_usage_pieces(context)[1:])
        # Nothing after `--` is an option.
        parts = (*options, arguments) if arguments.startswith("--") else (arguments, *options)
        summary, _, _ = inspect.cleandoc(command.help or "").partition("\n\n")
        yield f"`{' '.join((path + name, *parts)).strip()}`", summary


def variables(*patterns: str) -> str:
    fields = settings.Settings.model_fields | settings.WebSettings.model_fields
    meanings = {
        ast.unparse(field.target): str(after.value.value)
        for model in ast.parse(inspect.getsource(settings)).body
        if isinstance(model, ast.ClassDef)
        for field, after in pairwise(model.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(after, ast.Expr)
        and isinstance(after.value, ast.Constant)
    }
    return table(
        ("Variable", "Default", "Meaning"),
        (
            (f"`COMPASS_{name.upper()}`", default_of(field), meanings[name])
            for pattern in patterns
            for name, field in fields.items()
            if fnmatch(name, pattern)
        ),
    )


def default_of(field: FieldInfo) -> str:
    match field.default:
        case _ if field.is_required():
            return "required"
        case bool() as flag:
            return f"`{flag:d}`"
        case int() | float() as number:
            return str(number)
        case SecretStr() as secret:
            return f"`{secret.get_secret_value()}`"
        case str() | settings.Address() as text:
            return f"`{text}`"
    return "none"


def tools() -> str:
    rows = []
    for tool in TOOLS.values():
        definition = tool.definition()
        required = definition.input_schema.get("required", ())
        arguments = [f"**`{name}`**" for name in required] + [
            f"`{name}`"
            for name in definition.input_schema["properties"]
            if name not in (*required, "workspace")
        ]
        rows.append((f"`{tool.name}`", ", ".join(arguments), definition.description or ""))
    return table(("Tool", "Arguments", "Does"), rows)


def services() -> str:
    return "\n".join(
        f"### {service.name}\n\n"
        + table(
            ("RPC", "Does", "Needs", "Repeat"),
            (rpc_row(service.name, service.file.name, each.name) for each in service.methods),
        )
        for service in rpcs.SERVICES
    )


def rpc_row(service: str, proto: str, name: str) -> tuple[str, str, str, str]:
    # Descriptors drop a proto's comments, and its servicer keeps them.
    module = import_module(proto.removesuffix(".proto").replace("/", ".") + "_pb2_grpc")
    comment = inspect.getdoc(getattr(getattr(module, f"{service}Servicer"), name)) or ""
    rules = rpcs.RULES[name]
    permission = options_pb2.Permission.Name(rules.permission).removeprefix("PERMISSION_")
    repeat = rules.safe_to_repeat
    if repeat.with_field:
        when = f"with `{repeat.with_field}`"
    elif repeat.without_field:
        when = f"without `{repeat.without_field}`"
    elif rules.effect == options_pb2.EFFECT_CARRIES_CALLS:
        when = "as each of its calls"
    else:
        when = "yes" if repeat.always or rules.effect == options_pb2.EFFECT_READS else "no"
    return f"`{name}`", comment.partition("\n\n")[0], permission.lower().replace("_", " "), when


KINDS: dict[str, Callable[..., str]] = {
    "commands": commands,
    "settings": variables,
    "tools": tools,
    "rpcs": services,
}


def filled(block: re.Match[str]) -> str:
    opening, kind, arguments, closing = block.groups()
    return f"{opening}{KINDS[kind](*arguments.split())}\n{closing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check

    fresh = {page: BLOCK.sub(filled, page.read_text()) for page in DOCS.rglob("*.md")}
    schema = json.dumps(TeamFile.model_json_schema(), indent=2)
    fresh[DOCS / "reference/team.schema.json"] = f"{schema}\n"
    stale = sorted(page for page, text in fresh.items() if text != page.read_text())
    if check and stale:
        sys.exit(f"Out of date: {', '.join(map(str, stale))}. Run `make generate`.")
    for page in stale:
        page.write_text(fresh[page])


if __name__ == "__main__":
    main()
