import random

import pytest
from prometheus_client import CollectorRegistry, Histogram

from compass_api.observe.fanout_metrics import Fanout
from compass_core.mail.offers import BatchPart
from compass_core.mail.records import EncodedMessage, LogPosition
from compass_core.observe.telemetry import LATENCY_BUCKETS
from tests.delivery.helpers import assert_nothing_before_marker, make_team, query
from tests.support.waiting import wait_until

LATENCY, STAGES = "compass_fanout_latency_seconds", "compass_fanout_stage_seconds"


def random_part(chance, start):
    messages = []
    for number in range(chance.choice([1, 1, 2, 40])):
        queued_at = start - 10 ** chance.uniform(-4, 3)
        routed_at = chance.uniform(queued_at, start)
        messages.append(
            EncodedMessage(LogPosition("c", number), str(number), 0, b"", queued_at, routed_at)
        )
    again = {message.message_id for message in messages if chance.random() < 0.2}
    return BatchPart(messages, {}, 0, [], again)


def test_bucketing_a_batch_at_once_equals_observing_each_message():
    chance, start = random.Random(1), 1_800_000_000
    fanout, ours, plain = Fanout(), CollectorRegistry(), CollectorRegistry()
    ours.register(fanout)
    options = {"buckets": LATENCY_BUCKETS, "registry": plain}
    latency = Histogram(LATENCY, "", ["kind", "recipient"], **options)
    push = Histogram(STAGES, "", ["stage", "kind"], **options).labels("push", "deliver")

    for _ in range(200):
        part = random_part(chance, start)
        for _ in range(3):
            # Sometimes before the post, as when clocks differ.
            now = start + chance.uniform(-0.002, 0.02)
            ready_at = start - 10 ** chance.uniform(-4, 4)
            fanout.delivers.count(part, 5, ready_at, now)
            for message in part.messages:
                if message.message_id not in part.redelivered:
                    recipient = "waited" if message.queued_at < ready_at else "ready"
                    latency.labels("deliver", recipient).observe(max(0, now - message.queued_at))
                    if recipient == "ready":
                        push.observe(max(0, now - message.routed_at))

    for family in plain.collect():
        for name, labels, value, *_ in family.samples:
            if not name.endswith("_created"):
                assert ours.get_sample_value(name, labels) == pytest.approx(value), (name, labels)


def test_the_stages_add_up_to_the_total_which_starts_at_a_release(own_fleet, listen):
    """On a fleet of its own, since any other message would be counted too."""
    api, worker = own_fleet.start_api(), own_fleet.start_worker()
    team = make_team(world := own_fleet.world())
    stream = listen(team.dev)

    def totals(part, kind):
        stages = {
            stage: sum(
                each.metric(f"{STAGES}_{part}", stage=stage, kind=kind) for each in (api, worker)
            )
            for stage in ("queue", "route", "push", "ack")
        }
        return {**stages, "all": api.metric(f"{LATENCY}_{part}", kind=kind, recipient="ready")}

    # Once it has come, no replay is under way that could bring the next message instead.
    assert_nothing_before_marker(stream, team.dev)
    wait_until(lambda: set(totals("count", "deliver").values()) == {1})

    for kind, text, count in ("deliver", "hello", 2), ("steer", "@dev hello", 1):
        sums = totals("sum", kind)
        held = world.admin.post(team.channel, text, streaming=True)
        backdate = "UPDATE messages SET created_at = now() - interval '1h' WHERE id = :id"
        query(world, backdate, id=held.id)
        world.admin.UpdateMessage(message_id=held.id, blocks=[{"text": text}], final=True)
        stream.ack(team.dev, stream.batch(team.dev).ids)

        wait_until(lambda kind=kind, count=count: set(totals("count", kind).values()) == {count})
        took = {name: total - sums[name] for name, total in totals("sum", kind).items()}
        assert took["queue"] + took["route"] + took["push"] == pytest.approx(took["all"], abs=1e-5)
        assert min(took.values()) >= 0
        assert 0 < took["all"] < 60
