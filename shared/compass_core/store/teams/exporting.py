"""Describes what a person has as a team, which applies with no change."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count

from sqlalchemy import Connection

from compass.names import fold
from compass.rates import KINDS
from compass.v1 import channel_access_pb2, comms_pb2
from compass.v1 import team_pb2 as pb
from compass.v1.budgets_pb2 import Rate
from compass_core.caller import Caller
from compass_core.rules.names import RESERVED_GROUPS
from compass_core.store.channels import groups
from compass_core.store.oversight import access_lists
from compass_core.store.teams.participants import is_tree
from compass_core.store.teams.standing import Standing


def export_team(conn: Connection, caller: Caller) -> pb.ExportTeamResponse:
    standing = Standing(conn, caller)
    response = pb.ExportTeamResponse(team=pb.Team(agents=_agents(standing)))
    homes = {each.agent.home_channel_id: each for each in standing.accounts.values()}
    reserved = {
        each.id for each in groups.list_groups(conn, caller) if each.name in RESERVED_GROUPS
    }
    targets = {id: f"@{standing.name(each.id)}" for id, each in homes.items()}
    keys = _keys(standing)
    for channel in standing.channels.values():
        is_automatic = channel.id in homes or channel.group_id in reserved or channel.kind
        if is_automatic or channel.archived or caller.id not in channel.member_account_ids:
            continue
        if channel.id in keys:
            targets[channel.id] = key = keys[channel.id]
            response.team.channels.append(_channel(conn, caller, standing, channel, key))
        else:
            response.left_out.append(
                f"the channel {channel.name}, which is in a group, is another's, or has a namesake"
            )
    for id, schedule in standing.schedules.items():
        if schedule is None or schedule.channel_id not in targets:
            response.left_out.append(f"the schedule {id}, for what it holds or where it posts")
            continue
        response.team.schedules.add(
            key=f"schedule-{len(response.team.schedules) + 1}",
            to=targets[schedule.channel_id],
            cron=schedule.cron,
            time_zone=schedule.time_zone,
            text=schedule.text,
            topic=schedule.topic,
        )
    return response


def _keys(standing: Standing) -> dict[str, str]:
    """By id. The file may replace that of any team, so no key may mean another channel to one."""
    meanings: dict[str, set[str]] = defaultdict(set)
    known = {}
    for record in standing.team_records:
        for key, id in record["channels"].items():
            meanings[fold(key)].add(id)
            known[id] = key
    keys = {}
    for id in sorted(ids[0] for ids in standing.own_channels.values() if len(ids) == 1):
        name = standing.channels[id].name
        choices = chain([known.get(id, name), name], (f"{name}-{n}" for n in count(2)))
        keys[id] = next(each for each in choices if meanings[fold(each)] <= {id})
        meanings[fold(keys[id])].add(id)
    return keys


def _agents(standing: Standing) -> Iterator[pb.TeamAgent]:
    reports = defaultdict(list)
    for _, account in sorted(standing.agents.items()):
        reports[account.agent.parent_agent_id].append(account)
    managers = [comms_pb2.Account()]
    for manager in managers:
        for each in reports[manager.id]:
            managers.append(each)
            yield pb.TeamAgent(
                handle=each.handle,
                parent=manager.handle,
                role=each.agent.role or None,
                display_name=each.display_name or None,
                limits=[
                    pb.TeamLimit(rate=Rate(kind=KINDS[kind], amount=amount, period_seconds=seconds))
                    for kind, (amount, seconds) in sorted(standing.limits[each.id].items())
                ],
            )


def _channel(
    conn: Connection, caller: Caller, standing: Standing, channel: comms_pb2.Channel, key: str
) -> pb.TeamChannel:
    def named(account_id: str) -> pb.TeamName:
        return pb.TeamName(name=standing.name(account_id))

    def listed(account_ids: set[str]) -> list[pb.TeamName]:
        return sorted(map(named, account_ids), key=lambda each: each.name)

    rules = access_lists.get_access(conn, caller, channel.id).rules if channel.has_rules else ()
    # Their rule lets them in.
    readers = {x.agent_account_id for x in rules if x.level == channel_access_pb2.ACCESS_LEVEL_READ}
    subscribers = set(channel.subscriber_account_ids)
    members = set() if is_tree(channel) else set(channel.member_account_ids) - {caller.id}
    return pb.TeamChannel(
        key=key,
        name=channel.name,
        anchor=named(channel.parent_agent_id) if channel.parent_agent_id else None,
        tree=is_tree(channel),
        queue=channel.queue,
        members=listed(members - subscribers - readers),
        subscribers=listed(subscribers - readers),
        owner=named(channel.owner_account_id) if channel.owner_account_id else None,
        mandatory=channel.mandatory_subscription or None,
        private=channel.private or None,
        rules=[
            pb.TeamRule(agent=named(each.agent_account_id), level=each.level, subtree=each.subtree)
            for each in rules
        ],
    )
