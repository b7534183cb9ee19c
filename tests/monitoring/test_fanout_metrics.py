import random

import pytest
from prometheus_client import CollectorRegistry, Histogram

from compass_api.fanout_metrics import Fanout
from compass_core.mail.offers import Share
from compass_core.mail.records import Letter, Place
from compass_core.telemetry import LATENCY_BUCKETS
from tests.delivery.helpers import assert_nothing_before_marker, make_team, query
from tests.support.waiting import wait_until

LATENCY, STAGES = "compass_fanout_latency_seconds", "compass_fanout_stage_seconds"


def random_share(chance, start):
    letters = []
    for number in range(chance.choice([1, 1, 2, 40])):
        queued_at = start - 10 ** chance.uniform(-4, 3)
        routed_at = chance.uniform(queued_at, start)
        letters.append(Letter(Place("c", number), str(number), 0, b"", queued_at, routed_at))
    again = {letter.message_id for letter in letters if chance.random() < 0.2}
    return Share(letters, {}, 0, [], again)


def test_bucketing_a_batch_at_once_equals_observing_each_letter():
    chance, start = random.Random(1), 1_800_000_000
    fanout, ours, plain = Fanout(), CollectorRegistry(), CollectorRegistry()
    ours.register(fanout)
    options = {"buckets": LATENCY_BUCKETS, "registry": plain}
    latency = Histogram(LATENCY, "", ["kind", "recipient"], **options)
    push = Histogram(STAGES, "", ["stage", "kind"], **options).labels("push", "deliver")

    for _ in range(200):
        share = random_share(chance, start)
        for _ in range(3):
            # Sometimes before the post, as when clocks differ.
            now = start + chance.uniform(-0.002, 0.02)
            ready_at = start - 10 ** chance.uniform(-4, 4)
            fanout.delivers.count(share, 5, ready_at, now)
            for letter in share.letters:
                if letter.message_id not in share.redelivered:
                    recipient = "waited" if letter.queued_at < ready_at else "ready"
                    latency.labels("deliver", recipient).observe(max(0, now - letter.queued_at))
                    if recipient == "ready":
                        push.observe(max(0, now - letter.routed_at))

    for family in plain.collect():
        for name, labels, value, *_ in family.samples:
            if not name.endswith("_created"):
                assert ours.get_sample_value(name, labels) == pytest.approx(value), (name, labels)


@pytest.mark.parametrize(("kind", "text"), [("deliver", "hello"), ("steer", "@dev hello")])
def test_the_stages_add_up_to_the_total_which_starts_at_a_release(fleet, world, listen, kind, text):
    team = make_team(world)
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)
    # The worker counts after it has published.
    wait_until(lambda: not query(world, "SELECT FROM unrouted"))

    def totals(part):
        stages = {
            stage: sum(
                each.metric(f"{STAGES}_{part}", stage=stage, kind=kind)
                for each in (fleet.api, fleet.worker, fleet.sweeper)
            )
            for stage in ("queue", "route", "push", "ack")
        }
        return {
            **stages,
            "all": fleet.api.metric(f"{LATENCY}_{part}", kind=kind, recipient="ready"),
        }

    counts, sums = totals("count"), totals("sum")
    held = world.admin.post(team.channel, text, streaming=True)
    query(
        world, "UPDATE messages SET created_at = now() - interval '1h' WHERE id = :id", id=held.id
    )
    world.admin.UpdateMessage(message_id=held.id, blocks=[{"text": text}], final=True)
    stream.ack(team.dev, stream.batch(team.dev).ids)

    wait_until(lambda: totals("count") == {name: count + 1 for name, count in counts.items()})
    took = {name: total - sums[name] for name, total in totals("sum").items()}
    assert took["queue"] + took["route"] + took["push"] == pytest.approx(took["all"], abs=1e-5)
    assert min(took.values()) >= 0
    assert 0 < took["all"] < 60
