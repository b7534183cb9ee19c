"""Failures, in words from which a model can correct its call."""

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from compass_client import (
    CompassError,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
)
from compass_web.tools.results import Result, compact
from compass_web.tools.tool import Tool

_MOST_PROBLEMS = 5
_MOST_CHARACTERS = 2_000

_HINTS: dict[type[CompassError], str] = {
    NotFound: "What you may not see looks the same. list_channels, get_roster, "
    "list_task_assignees and list_tasks give names and ids; get_current_identity, workspaces.",
    PermissionDenied: "Trying again will not help. get_current_identity shows your access.",
    Unauthenticated: "Ask the key's owner to put a working key in this MCP server's settings.",
}


def failure(code: str, message: str, hint: str = "") -> Result:
    return compact(error=code, message=message[:_MOST_CHARACTERS], hint=hint)


def refusal(error: CompassError) -> Result:
    hint = _HINTS.get(type(error), "")
    if isinstance(error, ResourceExhausted) and error.retry_after is not None:
        hint = f"Try again in {error.retry_after:.1f} s."
    code = "FAILED" if type(error) is CompassError else to_snake(type(error).__name__).upper()
    return failure(code, str(error), hint)


def bad_arguments(tool: Tool, error: ValidationError) -> Result:
    problems = []
    for problem in error.errors()[:_MOST_PROBLEMS]:
        where = ".".join(map(str, problem["loc"]))
        text = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            text = "There is no such argument"
        elif isinstance(problem["input"], int | float):  # Text could be a misplaced key.
            text += f", not {problem['input']}"
        problems.append(f"{where}: {text}." if where else f"{text}.")
    names = ", ".join(
        f"{field.alias} (required)" if field.is_required() else str(field.alias)
        for field in tool.arguments.model_fields.values()
    )
    return failure(
        "INVALID_ARGUMENT", " ".join(problems), f"Nothing was done. {tool.name} takes: {names}."
    )
