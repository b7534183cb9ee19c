"""Makes a workspace match a team, in one transaction."""

import json

from sqlalchemy import Connection

from compass.v1 import team_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules.names import check_label
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.teams import team_agents, team_channels, team_schedules
from compass_core.store.teams.run import Run

_SQL = load_queries(__file__)

# The owner's tree stays locked meanwhile.
_MOST_ENTRIES = 5_000
_MOST_NAMES = 50_000
# Each new one holds a lock on its name, of which PostgreSQL has room for some thousands.
_MOST_CHANNELS = 1_000


def apply_team(
    conn: Connection, caller: Caller, request: pb.ApplyTeamRequest, limits: Limits
) -> tuple[pb.ApplyTeamResponse, list[str]]:
    """Also returns the agents whose mail must be judged again."""
    team = request.team
    _check_size(team)
    for name in request.name, request.former_name:
        check_label(name, "team's name")
    # It also keeps two runs apart.
    agents.lock_tree(conn, caller.id)
    with conn.begin_nested() as changes:
        record = _SQL["TakeRecord"].value(conn, owner_id=caller.id, name=request.name)
        if record is None:
            record = _SQL["TakeRecord"].value(conn, owner_id=caller.id, name=request.former_name)
        run = Run(conn, caller, limits, record, prunes=request.prune)
        team_agents.apply(run, team.agents)
        channel_ids = team_channels.apply(run, team.channels)
        team_schedules.apply(run, team.schedules, channel_ids)
        team_channels.prune(run, set(channel_ids.values()))
        team_agents.prune(run)
        if request.name and any((kept := run.record()).values()):
            about = {"owner_id": caller.id, "name": request.name}
            _SQL["KeepRecord"].run(conn, **about, record=json.dumps(kept))
        if request.dry_run:
            changes.rollback()
    return run.response, [] if request.dry_run else sorted(run.affected)


def _check_size(team: pb.Team) -> None:
    entries = len(team.agents) + len(team.channels) + len(team.schedules)
    entries += sum(len(each.rules) for each in team.channels)
    names = sum(len(each.members) + len(each.subscribers) for each in team.channels)
    if entries > _MOST_ENTRIES or names > _MOST_NAMES:
        raise InvalidArgument(
            f"The team has {entries:,} agents, channels, rules and schedules, and {names:,} "
            f"members and subscribers; the limits are {_MOST_ENTRIES:,} and {_MOST_NAMES:,}. "
            "Split it."
        )
    if len(team.channels) > _MOST_CHANNELS:
        raise InvalidArgument(f"A team has at most {_MOST_CHANNELS:,} channels. Split it.")
    if any(len(each.limits) > len({x.rate.kind for x in each.limits}) for each in team.agents):
        raise InvalidArgument("An agent has two limits of one kind. Keep one.")
