"""What a team's file may hold. Its JSON Schema is made from this."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Annotated, Any, Self

import click
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from compass.names import fold
from compass_cli.commands.oversight.budgets import RateType
from compass_core.errors import Refusal
from compass_core.rules import times

# An editor takes `007` and `no` for a number and a flag.
_ANY_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})


def _handle(typed: str) -> str:
    if not (bare := fold(typed).removeprefix("@")):
        raise ValueError("The name is empty. Fill it in, or take it out.")
    return bare


def _rate(typed: object) -> tuple[float, float]:
    try:
        rate = RateType().convert(typed, None, None)
    except click.BadParameter as error:
        raise ValueError(error.message) from None
    if isinstance(rate, str):
        raise ValueError("For no limit, take this out, and apply the file with --prune.")
    return rate


def _judged(rule: Callable[[str], object]) -> AfterValidator:
    """By a rule of the server's, here, so that a mistake has its own line."""

    def judge(typed: str) -> str:
        try:
            rule(typed)
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        return typed

    return AfterValidator(judge)


def _listed(typed: object) -> object:
    return [each for each in typed.split(",") if each.strip()] if isinstance(typed, str) else typed


def _keyed(typed: object) -> object:
    """A list of names stands for a mapping in which each has nothing more."""
    if not isinstance(names := _listed(typed), list) or not all(isinstance(x, str) for x in names):
        return typed
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{name!r} is there twice. Keep one.")
    return dict.fromkeys(names)


Text = Annotated[str, _ANY_SCALAR]
Handle = Annotated[str, AfterValidator(_handle), _ANY_SCALAR]
Handles = Annotated[list[Handle], BeforeValidator(_listed, list[Handle] | str)]
Rate = Annotated[tuple[float, float] | None, PlainValidator(_rate, str)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                close = get_close_matches(key.lower(), cls.model_fields, 1)
                cure = (
                    f"Did you mean {close[0]!r}?"
                    if close
                    else f"Use {', '.join(cls.model_fields)}."
                )
                text = f"The key {key!r} is unknown here. {cure}"
                raise PydanticCustomError("unknown_key", "{text}", {"text": text, "key": key})
        return {key: value for key, value in given.items() if value is not None}


class Limits(Part):
    """On the agent's whole subtree, each like 60/min, 2M/day or 5/12h."""

    posts: Rate = None
    turns: Rate = None
    tokens: Rate = None
    cost: Rate = None
    """In US dollars."""


class Agent(Part):
    role: Text | None = None
    """A free label."""
    display_name: Text | None = None
    limits: Limits = Limits()
    reports: "Agents" = {}
    """The agents directly under it."""


Agents = Annotated[
    dict[str, Agent | None], BeforeValidator(_keyed, dict[str, Agent | None] | list[Text])
]


class Access(Part):
    private: bool | None = None
    """Only its participants see it."""
    deny: Handles = []
    """Agents that neither see it nor take part."""
    deny_subtree: Handles = []
    """Likewise, with all under them."""
    read: Handles = []
    """Agents that are delivered to, and cannot post."""
    read_subtree: Handles = []
    """Likewise, and nobody under them can post."""


class Channel(Part):
    name: Text | None = None
    """By default its key."""
    anchor: Handle | None = None
    """The agent that it hangs on."""
    tree: bool = False
    """The anchor and all under it take part."""
    queue: bool = False
    """Each post is a job for one subscriber."""
    subscribers: Handles = []
    """Those who are delivered its posts."""
    members: Handles = []
    """Others who take part, unless it is a tree."""
    owner: Handle | None = None
    """The only one who may post."""
    mandatory: bool | None = None
    """Every member agent is delivered to."""
    access: Access = Access()

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.tree and not self.anchor:
            raise ValueError("A tree channel hangs on an agent. Add `anchor`.")
        for key in "members", "owner", "mandatory":
            if self.tree and getattr(self, key):
                raise ValueError(
                    f"A tree channel can have no `{key}`, as the tree says who takes part. "
                    "Take that out, or `tree`."
                )
        return self


class Schedule(Part):
    to: Text
    """A channel, or "@agent"."""
    cron: Annotated[str, _judged(lambda cron: times.next_firing(cron, "UTC", datetime.now(UTC)))]
    """Five fields, or a word such as "@daily"."""
    text: Text
    tz: Annotated[str, _judged(times.zone_name)] = "UTC"
    """A time zone, such as Europe/Berlin."""
    topic: Text = ""


class TeamFile(Part):
    """A team for `compass apply`."""

    name: Text | None = None
    """What Compass remembers the team by. By default it is the file's path."""
    agents: Agents = {}
    """The roots of the tree."""
    channels: dict[str, Channel | None] = {}
    schedules: dict[str, Schedule] = {}
