"""From a file to a team on the wire, with every mistake that needs no server to find."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from compass.names import fold, without_sign
from compass.rates import KINDS
from compass.v1 import team_pb2 as pb
from compass.v1.budgets_pb2 import Rate
from compass.v1.channel_access_pb2 import AccessLevel
from compass_cli.commands.teams import form
from compass_cli.commands.teams.yaml_lines import Document, Mistake, Path

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "a text, in quotes if it has brackets or `: `",
    "list_type": "a list of names, like [scout, builder]",
    "dict_type": "names, each with a colon and on a line of its own, with no dash before it",
    "model_type": "keys and values, like {key: value}",
}


def read_team(data: bytes) -> tuple[str | None, pb.Team]:
    """Its name, if it has one. Raises a group of Mistakes."""
    try:
        document = Document(data)
        if document.value is None:
            # Or a file that was emptied by mistake would prune everything.
            raise Mistake(1, "The file is empty. Describe a team, or for none write `agents: {}`.")
        file = form.TeamFile.model_validate(document.value)
        return file.name, _Reader(document).team(file)
    except Mistake as mistake:
        raise ExceptionGroup("", [mistake]) from None
    except ValidationError as error:
        raise ExceptionGroup("", [_mistake(document, each) for each in error.errors()]) from None


def _mistake(document: Document, error: ErrorDetails) -> Mistake:
    path, kind, about = error["loc"], error["type"], error.get("ctx", {})
    key = next((each for each in reversed(path) if isinstance(each, str)), "The file")
    if kind == "unknown_key":
        path, text = (*path, about["key"]), error["msg"]
    elif kind == "missing":
        text = f"The key {key!r} is missing, or empty. Add it, in quotes if it begins with #."
    elif kind in _EXPECTED:
        text = (
            f"{key!r} takes {_EXPECTED[kind]}." if path else "A team has `agents:` and `channels:`."
        )
    else:
        text = str(about.get("error", error["msg"]))
    return Mistake(document.line(path), text)


class _Reader:
    def __init__(self, document: Document) -> None:
        self._line = document.line
        self._seen: dict[tuple[str, str], int] = {}

    def team(self, file: form.TeamFile) -> pb.Team:
        return pb.Team(
            agents=list(self._agents(file.agents, ("agents",), "")),
            channels=[
                self._channel(key, each or form.Channel()) for key, each in file.channels.items()
            ],
            schedules=[
                pb.TeamSchedule(
                    line=self._line(("schedules", key)),
                    key=key,
                    to=each.to,
                    cron=each.cron,
                    time_zone=each.tz,
                    text=each.text,
                    topic=each.topic,
                )
                for key, each in file.schedules.items()
            ],
        )

    def _once(self, kind: str, name: str, path: Path) -> int:
        line = self._line(path)
        if (kind, fold(name)) in self._seen:
            first = self._seen[kind, fold(name)]
            raise Mistake(line, f"The {kind} {name!r} is repeated from line {first}. Keep one.")
        self._seen[kind, fold(name)] = line
        return line

    def _agents(
        self, agents: Mapping[str, form.Agent | None], above: Path, parent: str
    ) -> Iterator[pb.TeamAgent]:
        for key, given in agents.items():
            agent, path, handle = given or form.Agent(), (*above, key), fold(key).removeprefix("@")
            yield pb.TeamAgent(
                line=self._once("agent", handle, path),
                handle=handle,
                parent=parent,
                role=agent.role,
                display_name=agent.display_name,
                limits=[
                    pb.TeamLimit(
                        line=self._line((*path, "limits", kind)),
                        rate=Rate(kind=KINDS[kind], amount=rate[0], period_seconds=int(rate[1])),
                    )
                    for kind, rate in agent.limits
                    if rate
                ],
            )
            yield from self._agents(agent.reports, (*path, "reports"), handle)

    def _channel(self, typed: str, channel: form.Channel) -> pb.TeamChannel:
        path, key, access = ("channels", typed), without_sign(typed), channel.access

        def one(name: str | None, *within: str | int) -> pb.TeamName | None:
            return pb.TeamName(line=self._line((*path, *within)), name=name) if name else None

        def many(names: list[str], *within: str) -> list[pb.TeamName]:
            return list(filter(None, (one(each, *within, n) for n, each in enumerate(names))))

        return pb.TeamChannel(
            line=self._once("channel", key, path),
            key=key,
            name=without_sign(channel.name or key),
            anchor=one(channel.anchor, "anchor"),
            tree=channel.tree,
            queue=channel.queue,
            members=many(channel.members, "members"),
            subscribers=many(channel.subscribers, "subscribers"),
            owner=one(channel.owner, "owner"),
            mandatory=channel.mandatory,
            private=access.private,
            rules=[
                pb.TeamRule(
                    agent=agent,
                    level=AccessLevel.Value(f"ACCESS_LEVEL_{level.upper()}"),
                    subtree=bool(ending),
                )
                for level in ("deny", "read")
                for ending in ("", "_subtree")
                for agent in many(getattr(access, level + ending), "access", level + ending)
            ],
        )
