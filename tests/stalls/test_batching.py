"""How a node shares its batches and its one core among callers."""

import asyncio

import pytest

from compass_api.batching.batcher import Batcher
from compass_api.batching.crowds import Crowd
from compass_core.db.errors import Locked, Outage, TooHeavy


async def test_a_batch_is_bounded_by_weight_and_senders_take_turns():
    batches = []

    async def run(_, items):
        batches.append("".join(items))
        return items

    batcher = Batcher(run, most=10)
    for item in "abcd":
        batcher.submit("group", item, weight=6, sender="flooder")
    for item in "xy":
        batcher.submit("group", item, sender="neighbour")
    await batcher.finish()

    assert batches == ["axb", "ycd"]


@pytest.mark.parametrize(("error", "spared"), [(TooHeavy, 7), (ValueError, 7), (Outage, 0)])
async def test_a_failed_batch_is_halved_unless_the_database_is_down(error, spared):
    async def run(_, items):
        if 5 in items:
            raise error
        return items

    batcher = Batcher(run, most=10)
    results = await asyncio.gather(
        *(batcher.submit("group", item) for item in range(8)), return_exceptions=True
    )

    assert isinstance(results[5], error)
    assert sum(result == item for item, result in enumerate(results)) == spared


async def test_only_the_sender_that_needs_a_lock_waits_for_it_and_keeps_its_order():
    done, is_locked = [], True

    async def run(_, items):
        await asyncio.sleep(0)
        if "b2" in items:
            raise TooHeavy if len(items) > 8 else Locked if is_locked else ValueError
        done.extend(items)
        return items

    batcher = Batcher(run, most=12)

    def submit(senders, numbers):
        return [batcher.submit("group", f"{s}{n}", sender=s) for s in senders for n in numbers]

    waiting = submit("b", range(6))
    await asyncio.gather(*submit("acd", range(6)))
    waiting += submit("b", [6])
    await asyncio.gather(*submit("acd", [6]))
    assert not any(each.done() for each in waiting[2:])
    is_locked = False
    await batcher.finish()

    assert isinstance(waiting[2].exception(), ValueError)
    for sender in "abcd":
        numbers = [int(item[1]) for item in done if item[0] == sender]
        assert numbers == [n for n in range(7) if f"{sender}{n}" != "b2"]


async def test_a_lock_that_lasts_fails_those_who_wait_for_it(monkeypatch):
    monkeypatch.setattr("compass_api.batching.batcher._MOST_LOCKED_SECONDS", 0.05)

    async def run(_, items):
        await asyncio.sleep(0)
        raise Locked

    with pytest.raises(Locked):
        await Batcher(run, most=10).submit("group", "item")


async def test_a_crowd_is_served_once_it_has_come_in_and_a_lone_call_at_once(monkeypatch):
    monkeypatch.setattr("compass_api.batching.crowds._GLANCE_SECONDS", 0.5)
    crowd, calls = Crowd(), []
    for _ in range(100):
        calls.append(asyncio.create_task(crowd.join()))
        await asyncio.sleep(0)

    assert [call.done() for call in calls] == [True] * 20 + [False] * 80
    await asyncio.gather(*calls)
    lone = asyncio.create_task(crowd.join())
    await asyncio.sleep(0)
    assert lone.done()
