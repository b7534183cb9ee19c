"""Work outlasts the call that waits for it."""

import asyncio
import gc

import pytest

from compass_api.seeing_through import see_through
from tests.support.waiting import eventually


async def test_it_goes_on_and_its_failure_is_not_logged_once_its_caller_has_gone(caplog):
    may_fail, steps = asyncio.Event(), []

    async def work():
        steps.append("began")
        await may_fail.wait()
        steps.append("went on")
        raise ValueError("refused")

    call = asyncio.create_task(see_through(work()))
    await eventually(lambda: steps)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    del call
    may_fail.set()
    await eventually(lambda: "went on" in steps)
    await asyncio.sleep(0)
    gc.collect()

    assert not caplog.records
