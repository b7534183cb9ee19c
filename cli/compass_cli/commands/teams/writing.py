"""From a team on the wire to its file."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

import yaml

from compass.rates import KIND_NAMES, period_in_words
from compass.v1 import budgets_pb2, channel_access_pb2
from compass.v1 import team_pb2 as pb
from compass_cli.common.output import enum_word


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only this style has escapes, which keep a text from acting on a terminal.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, None if data.isprintable() else '"'
        )

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        self.allow_unicode = text.replace("\n", "").isprintable()
        super().write_double_quoted(text, split)
        self.allow_unicode = True


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)


def written(team: pb.Team) -> str:
    agents: dict[str, dict[str, Any]] = {"": {}}
    for each in team.agents:
        limits = {KIND_NAMES[x.rate.kind]: _rate(x.rate) for x in each.limits}
        agents[each.handle] = _filled(role=each.role, display_name=each.display_name, limits=limits)
        agents[each.parent].setdefault("reports", {})[each.handle] = agents[each.handle]
    file = {"agents": agents[""].get("reports", {})} | _filled(
        channels={each.key: _channel(each) for each in team.channels},
        schedules={
            x.key: _filled(to=x.to, cron=x.cron, tz=x.time_zone, text=x.text, topic=x.topic)
            for x in team.schedules
        },
    )
    return yaml.dump(file, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _filled(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _rate(rate: budgets_pb2.Rate) -> str:
    return f"{Decimal(repr(rate.amount)).normalize():f}/{period_in_words(rate.period_seconds)}"


def _channel(channel: pb.TeamChannel) -> dict[str, Any]:
    rules = defaultdict(list)
    for rule in channel.rules:
        level = enum_word(channel_access_pb2.AccessLevel, rule.level)
        rules[level + "_subtree" * rule.subtree].append(rule.agent.name)
    return _filled(
        name=channel.name != channel.key and channel.name,
        anchor=channel.anchor.name,
        tree=channel.tree,
        queue=channel.queue,
        subscribers=[each.name for each in channel.subscribers],
        members=[each.name for each in channel.members],
        owner=channel.owner.name,
        mandatory=channel.mandatory,
        access=_filled(private=channel.private, **rules),
    )
