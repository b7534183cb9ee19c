"""A usual turn change is one round trip. Any other still commits whole."""

from unittest.mock import patch

import pytest

from compass_api.delivery.committer import AckCommitter
from compass_core.db.database import AsyncDatabase
from compass_core.ids import new_id
from compass_core.store.turns import setbacks
from compass_core.store.turns.turns import Operation, Step
from tests.store.workspace import Workspace


class Scene:
    """Two agents, each in a turn on the same two messages."""

    def __init__(self, store, database):
        self.workspace = workspace = Workspace(store)
        self.agent_ids = [workspace.agent(name).id for name in ("a", "b")]
        channel_id = workspace.channel("c")
        workspace.update(channel_id, add_member_handles=["a", "b"])
        workspace.update(channel_id, subscribe_handles=["a", "b"])
        self.message_ids = [workspace.post(channel_id, text) for text in "abcdefgh"]
        workspace.route(channel_id)
        self.turn_ids = dict.fromkeys(self.agent_ids, new_id())
        self.committer = AckCommitter(database, new_id())

    async def apply(self, step, message_ids):
        operation = Operation(step, self.turn_ids, frozenset(message_ids), 300)
        return await self.committer.apply(self.workspace.id, operation)

    def state(self):
        """For each agent: its turn's outcome, and whether it has acked the first message."""
        return [
            tuple(row)
            for agent_id in self.agent_ids
            for row in self.workspace.sql(
                "SELECT outcome, (SELECT bool_or(settled @> 1::bigint) FROM cursors c "
                f"WHERE c.agent_id = t.agent_id) FROM turns t WHERE agent_id = '{agent_id}'"
            )
        ]


@pytest.fixture
async def scene(store, store_settings):
    database = AsyncDatabase(store_settings, on_queued=print)
    yield Scene(store, database)
    await database.close()


async def test_a_begin_a_renewal_and_an_end_are_one_round_trip_each(scene):
    with (
        patch.object(AsyncDatabase, "run", side_effect=AssertionError),
        patch.object(
            AsyncDatabase, "commit_all", autospec=True, side_effect=AsyncDatabase.commit_all
        ) as round_trips,
    ):
        for step in Step.BEGIN, Step.RENEW, Step.END:
            taken = scene.message_ids if step is not Step.RENEW else []
            assert not (await scene.apply(step, taken)).stale

    assert round_trips.call_count == 3
    assert scene.state() == [("done", True)] * 2
    assert scene.workspace.sql("SELECT * FROM presences") == []


async def test_an_end_that_needs_a_review_acks_only_together_with_it(scene):
    await scene.apply(Step.BEGIN, scene.message_ids)
    scene.workspace.sql(
        f"UPDATE turns SET failures = 1 WHERE agent_id = '{scene.agent_ids[1]}' RETURNING 1"
    )

    with patch.object(setbacks, "review_turns", side_effect=KeyError), pytest.raises(KeyError):
        await scene.apply(Step.END, scene.message_ids)
    assert scene.state() == [("done", True), (None, False)]

    committed = await scene.apply(Step.END, scene.message_ids)
    assert scene.state() == [("done", True)] * 2
    assert committed.reviewed == {scene.agent_ids[1]}
