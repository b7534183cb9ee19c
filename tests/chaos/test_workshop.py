"""How long a run waits for its errands."""

import asyncio
from contextlib import closing
from random import Random

import pytest

from chaos.history import Recorder
from chaos.load.workshop import Workshop
from compass_client import Client
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PATIENCE = 5


class IllManager(Workshop):
    # The backoff after so many is at least 8 s.
    failures_left = 4

    async def _manage(self, turn):
        if self.failures_left:
            self.failures_left -= 1
            raise RuntimeError("It fails on purpose.")
        await super()._manage(turn)


@pytest.fixture
async def workshop(world, tmp_path):
    with closing(Recorder(tmp_path / "history.jsonl")) as recorder:
        async with Client(world.address, world.admin.key) as admin:
            workshop = IllManager(admin, recorder, Random(1))
            await workshop.start()
            yield workshop
            await workshop.close()


async def test_the_audit_outlasts_the_backoff_of_a_failing_agent(workshop):
    await workshop._gather("gather")
    await eventually(lambda: not workshop.failures_left, timeout=60)

    await workshop.audit(PATIENCE)

    assert workshop._unanswered == set()


async def test_the_audit_gives_up_on_an_errand_that_no_failing_agent_is_owed(workshop):
    workshop._expect("lost")

    await asyncio.wait_for(workshop.audit(patience=1), 60)

    assert workshop._unanswered == {"lost"}
