"""A tool is a function, whose docstring describes it, and a model of its arguments."""

import inspect
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from mcp import types
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel, to_snake
from pydantic.json_schema import GenerateJsonSchema

from compass_web.tools.loose_values import ABSENT, as_meant
from compass_web.tools.results import Result
from compass_web.tools.session import Session

# MCP clients give up on a call after 60 s.
LONGEST_WAIT_SECONDS = 50

# An empty name would mean "nobody" or "everything" to the API.
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ChannelName = Annotated[
    Name, Field(description="A channel's id, or its name: `name`, `@anchor/name` or `group/name`.")
]


class Fields(BaseModel):
    # A misspelt argument that was ignored would look like success.
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: object) -> object:
        if not isinstance(given, dict):
            names = " and ".join(map(to_camel, cls.model_fields))
            raise ValueError(f"It should be an object with {names}")
        meant = {}
        for name, sent in given.items():
            field = cls.model_fields.get(to_snake(name))
            if (value := as_meant(field, sent) if field else sent) is not ABSENT:
                meant[name] = value
        return meant


class Arguments(Fields):
    workspace: str = Field("", description="A workspace's slug. Default: your first.")

    def how_to_retry(self) -> str:
        """Advice for a change whose outcome is unknown."""
        return "The change may have been made. Read the data before you try again."


class Repeatable(Arguments):
    request_id: Name = Field(
        default_factory=lambda: uuid.uuid4().hex,
        description="A string that you never used before, such as a UUID. Repeating the call with "
        "the same one adds nothing twice, so always set it if you might retry.",
    )

    def how_to_retry(self) -> str:
        return f"Repeat the call with requestId {self.request_id!r}: it takes effect only once."


class Paged(Arguments):
    limit: int = Field(50, ge=1, le=200)
    offset: int = Field(0, ge=0, description="The `nextOffset` of the previous result.")


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """Some model providers refuse a schema that has a `$ref`."""
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
        del schema["$ref"], schema["title"]
    return {name: _inlined(each, definitions) for name, each in schema.items()}


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: type[Arguments]
    run: Callable[[Session, Any], Awaitable[Result]]
    read_only: bool
    destructive: bool

    def definition(self) -> types.Tool:
        schema = self.arguments.model_json_schema(schema_generator=_WithoutTitles)
        schema = _inlined(schema, schema.pop("$defs", {}))
        del schema["title"]
        return types.Tool(
            name=self.name,
            description=" ".join((inspect.getdoc(self.run) or "").split()),
            input_schema=schema,
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=self.destructive,
                open_world_hint=False,
            ),
        )


Given = TypeVar("Given", bound=Arguments)


def tool(
    run: Callable[[Session, Given], Awaitable[Result]],
    *,
    read_only: bool = False,
    destructive: bool = False,
) -> Tool:
    arguments = inspect.get_annotations(run)["given"]
    return Tool(run.__name__, arguments, run, read_only, destructive)
