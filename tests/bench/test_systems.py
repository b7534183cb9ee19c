"""The benchmark's harness counts right. Nothing here is timed."""

import asyncio
from contextlib import ExitStack

import pytest

from bench.load import MESSAGE_BYTES, Tally, latencies, saturate
from bench.report import Target
from bench.stage import Stage
from bench.systems.redis_streams import redis_streams_system


async def test_a_message_is_complete_at_its_last_receipt_and_a_repeat_is_an_error():
    tally = Tally(3)
    text, complete = tally.expect()
    assert len(text.encode()) == MESSAGE_BYTES

    tally.received(text, 2)
    assert not complete.done()
    tally.received(text.encode(), at=7.0)
    assert complete.result() == 7.0
    tally.refuse_surplus()
    tally.received(text)
    with pytest.raises(RuntimeError, match="1 more receipts"):
        tally.refuse_surplus()


def test_a_target_is_met_on_its_own_side_of_the_bound():
    assert [Target("", value, 4, at_least=True).met for value in (3.9, 4)] == [False, True]
    assert [Target("", value, 4).met for value in (4, 4.1)] == [True, False]


async def test_a_peer_has_delivered_and_acked_everything_when_a_measurement_ends(tmp_path):
    with ExitStack() as stack:
        async with redis_streams_system(Stage(stack, tmp_path, 1), 5, 2) as system:
            assert len(await latencies(system, 3, 1_000)) == 3
            _, enough = system.tally.expect()
            saturating = asyncio.create_task(saturate(system, 4, 8, enough))
            while await system.poster.xlen("team") < 50:
                await asyncio.sleep(0)
            enough.set_result(0)
            await saturating

            stored = await system.poster.xlen("team")
            groups = await system.poster.xinfo_groups("team")
    assert [(each["entries-read"], each["pending"]) for each in groups] == [(stored, 0)] * 5
