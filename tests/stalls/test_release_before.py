"""The release before reads owed mail from `cursors` and `steers` alone."""

import pytest

from compass_core.ids import new_id
from compass_core.store.delivery import inboxes, sweeps
from compass_core.store.oversight import parking
from compass_core.store.turns.turns import Step
from tests.store.workspace import Workspace

STORED = """
    SELECT (SELECT array_agg(position ORDER BY position) FROM steers WHERE agent_id = :agent),
           (SELECT settled::text FROM cursors WHERE agent_id = :agent AND channel_id = :channel)
"""
AS_IT_READS = [([2, 3], "{[0,1),[4,5)}")]


@pytest.fixture
def workspace(own_fleet, monkeypatch):
    monkeypatch.setattr("compass_core.mail.audiences._MOST_NAMED_IN_GROUP", 1)
    return Workspace(own_fleet.database)


def fill(workspace):
    """Of four posts, `dev` parks a deliver and a steer, owes a third and acks the last."""
    workspace.agent("lead")
    dev_id, channel_id = workspace.agent("dev", "lead").id, workspace.channel("all", "lead")
    workspace.update(channel_id, subscribe_handles=["dev"])
    ids = [workspace.post(channel_id, text) for text in ("plain", "@dev", "@agents", "@agents")]
    workspace.route(channel_id)
    workspace.run(parking.reject, dev_id, ids[:2], "no")
    workspace.operate(Step.ACK, dev_id, message_ids=ids[3:])
    if workspace.id in workspace.run(sweeps.workspaces_with_new_parked):
        workspace.run(parking.settle_parked, 10)
    return {"agent": dev_id, "channel": channel_id}


def test_while_one_of_its_nodes_serves_mail_is_stored_as_it_reads(workspace):
    workspace.sql(
        "INSERT INTO api_nodes (id, alive_until) VALUES (:id, 'infinity') RETURNING 1", id=new_id()
    )

    assert workspace.sql(STORED, **fill(workspace)) == AS_IT_READS


def test_the_step_for_going_back_rewrites_what_is_owed(own_fleet, workspace):
    lane = fill(workspace)
    before = workspace.run(inboxes.load_inboxes, [lane["agent"]])
    assert workspace.sql(STORED, **lane) == [(None, "{[0,3),[4,5)}")]

    with own_fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("CALL prepare_to_go_back_to_0006()")

    assert workspace.sql(STORED, **lane) == AS_IT_READS
    assert workspace.run(inboxes.load_inboxes, [lane["agent"]]) == before
