"""A team's schedules. One that has changed is replaced."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from compass.names import without_sign
from compass.v1 import comms_pb2, schedule_pb2
from compass.v1 import team_pb2 as pb
from compass_core.errors import InvalidArgument, NotFound
from compass_core.rules import times
from compass_core.rules.names import check_label, quoted
from compass_core.store.channels import channel_names
from compass_core.store.messages import scheduling
from compass_core.store.teams.run import Run, at
from compass_core.store.teams.standing import Schedule


def apply(run: Run, wanted: Sequence[pb.TeamSchedule], channel_ids: Mapping[str, str]) -> None:
    now, before = run.standing.schedules, run.schedule_ids
    homes = {each.agent.home_channel_id: each.id for each in run.standing.accounts.values()}
    schedules = {each.key: _read(run, each, channel_ids, homes) for each in wanted}
    if len(schedules) < len(wanted):
        raise InvalidArgument("Two schedules have one name. Give each its own.")
    ids = _unchanged(schedules, before, now)
    # Another team's is left to that one.
    others = {fact[1] for record in run.standing.team_records for fact in record["made"]}
    replaceable = now.keys() - others - set(ids.values())
    for each in (each for each in wanted if each.key not in ids):
        schedule, old_id = schedules[each.key], before.get(each.key, "")
        words = f"schedule {each.key}: {schedule.cron} ({schedule.time_zone}) to {each.to}"
        with at(each.line):
            if old_id in replaceable:
                scheduling.cancel(run.conn, run.caller, old_id)
            ids[each.key] = _add(run, schedule)
        if old_id not in replaceable:
            run.made(("schedule", ids[each.key], ""), words)
            continue
        run.changed(f"{words}, {quoted(each.text)}")
        for fact in run.made_of(old_id, "schedule"):
            run.forget(fact)
            run.made(("schedule", ids[each.key], ""))
    keys, kept = {id: key for key, id in before.items()}, set(ids.values())
    for id in sorted(set(run.subjects("schedule")) - kept):
        if run.prunes(("schedule", id, ""), f"schedule {keys.get(id, id)}", holds=id in now):
            scheduling.cancel(run.conn, run.caller, id)
    surplus = {
        key: id for id, key in keys.items() if run.made_of(id, "schedule") and id not in kept
    }
    run.schedule_ids = surplus | ids


def _read(
    run: Run, wanted: pb.TeamSchedule, channel_ids: Mapping[str, str], homes: Mapping[str, str]
) -> Schedule:
    with at(wanted.line):
        check_label(wanted.key, "schedule's name")
        channel_id = channel_ids.get(without_sign(wanted.to)) or _find(run, wanted.to)
        run.refuse_if_doomed(homes.get(channel_id, channel_id), wanted.to)
        zone = times.zone_name(wanted.time_zone)
        return Schedule(channel_id, wanted.cron.strip(), zone, wanted.text, wanted.topic)


def _unchanged(
    wanted: Mapping[str, Schedule], before: Mapping[str, str], now: Mapping[str, Schedule | None]
) -> dict[str, str]:
    """By key, the ids of those that exist as they are wanted, under whatever key."""
    ids = {key: before[key] for key, each in wanted.items() if now.get(before.get(key, "")) == each}
    spare = defaultdict(list)
    for id in sorted(now.keys() - ids.values()):
        spare[now[id]].append(id)
    return ids | {
        key: spare[each].pop() for key, each in wanted.items() if key not in ids and spare[each]
    }


def _find(run: Run, name: str) -> str:
    try:
        return channel_names.find(run.conn, run.caller, without_sign(name))
    except NotFound:
        raise NotFound(
            f'There is no channel {quoted(name)}. Name one, or an agent as "@name".'
        ) from None


def _add(run: Run, schedule: Schedule) -> str:
    post = comms_pb2.PostMessageRequest(channel_id=schedule.channel_id)
    post.blocks.add(text=schedule.text)
    if schedule.topic:
        post.topic_name, post.create_topic = schedule.topic, True
    request = schedule_pb2.SchedulePostRequest(
        post=post, cron=schedule.cron, time_zone=schedule.time_zone
    )
    return scheduling.schedule_post(run.conn, run.caller, request, run.limits).message.id
