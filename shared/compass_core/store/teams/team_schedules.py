"""A team's schedules. One that has changed is replaced."""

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
    ids = {each.key: before[each.key] for each in wanted if before.get(each.key) in now}
    spare = {now[id]: id for id in sorted(now.keys() - ids.values())}
    homes = {each.agent.home_channel_id: each.id for each in run.standing.accounts.values()}
    if len({each.key for each in wanted}) < len(wanted):
        raise InvalidArgument("Two schedules have one name. Give each its own.")
    for each in wanted:
        with at(each.line):
            check_label(each.key, "schedule's name")
            channel_id = channel_ids.get(without_sign(each.to)) or _find(run, each.to)
            run.refuse_if_doomed(homes.get(channel_id, channel_id), each.to)
            zone = times.zone_name(each.time_zone)
            schedule = Schedule(channel_id, each.cron.strip(), zone, each.text, each.topic)
            words = f"schedule {each.key}: {schedule.cron} ({zone}) to {each.to}"
            if (old_id := ids.get(each.key)) is None:
                ids[each.key] = spare.pop(schedule, "") or _add(run, schedule, words)
            elif now[old_id] != schedule:
                scheduling.cancel(run.conn, run.caller, old_id)
                ids[each.key] = _add(run, schedule)
                if not run.made_of(old_id, "schedule"):
                    run.forget(("schedule", ids[each.key], ""))
                run.changed(f"{words}, {quoted(each.text)}")
    keys = {id: key for key, id in before.items()}
    for id in sorted(set(run.subjects("schedule")) - set(ids.values())):
        if run.prunes(
            ("schedule", id, ""),
            f"schedule {keys.get(id, id)}",
            holds=id in now and keys.get(id) not in ids,
        ):
            scheduling.cancel(run.conn, run.caller, id)
    run.schedule_ids = {
        key: id
        for id, key in keys.items()
        if run.made_of(id, "schedule") and id not in ids.values()
    } | ids


def _find(run: Run, name: str) -> str:
    try:
        return channel_names.find(run.conn, run.caller, without_sign(name))
    except NotFound:
        raise NotFound(
            f'There is no channel {quoted(name)}. Name one, or an agent as "@name".'
        ) from None


def _add(run: Run, schedule: Schedule, words: str = "") -> str:
    post = comms_pb2.PostMessageRequest(channel_id=schedule.channel_id)
    post.blocks.add(text=schedule.text)
    if schedule.topic:
        post.topic_name, post.create_topic = schedule.topic, True
    request = schedule_pb2.SchedulePostRequest(
        post=post, cron=schedule.cron, time_zone=schedule.time_zone
    )
    new_id = scheduling.schedule_post(run.conn, run.caller, request, run.limits).message.id
    run.made(("schedule", new_id, ""), words)
    return new_id
