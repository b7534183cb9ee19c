"""An agent that heeds only mentions."""

from datetime import timedelta

import pytest

from compass.v1 import oversight_pb2 as pb
from compass_core.store.delivery import inboxes, sweeps
from compass_core.store.webhooks import wake_ups
from tests.delivery.helpers import owed, routed
from tests.sdk.support import Script


@pytest.fixture
def quiet(team, compass):
    """Mail from each kind of channel that starts no turn."""
    compass("attention", "dev", "mentions")

    def post():
        team.post("team")
        team.admin.post(team.dev.home_channel_id, "home")
        team.lead.post(team.lead.GetChannel(name="lead-coordination").channel, "coordination")
        routed(team.world)
        return ["team", "home", "coordination"]

    return post


@pytest.mark.parametrize("kind", ["steer", "dm", "request", "job", "answer of a job"])
async def test_other_mail_comes_along_with_what_starts_a_turn(team, admin, runner, quiet, kind):
    queue = await admin.create_channel("jobs", queue=True, members=["dev", "qa"])
    await admin.update_members(queue, subscribe=["dev" if kind == "job" else "qa"])
    await runner.add(script := Script(), team.dev.key)
    waiting = quiet()

    text, blocks = "@dev go" if kind == "steer" else "go", [{"text": "go"}]
    if kind == "request":
        dm_id = (await admin.open_dm("dev")).id
        team.admin.PostRequest(channel_id=dm_id, blocks=blocks, timeout_ms=60_000)
    elif kind == "answer of a job":
        team.qa.Ack(message_ids=[each.message.id for each in team.qa.fetch().deliveries])
        job = team.dev.PostRequest(channel_id=queue.id, blocks=blocks, timeout_ms=60_000).message
        assert owed(team.qa) == ["go"]
        team.qa.post(queue, text, reply_to_message_id=job.id, finish=True)
    else:
        where = {"steer": team.channel, "job": queue}.get(kind) or await admin.open_dm("dev")
        await admin.post(where, text)

    assert sorted(await script.handle()) == sorted([*waiting, text])


def test_such_mail_is_not_fetched_and_is_no_stall_or_reason_to_wake(team, quiet, compass, listen):
    team.admin.SetWebhook(agent_handle="dev", url="https://localhost/wake")
    waiting, agent_ids = quiet(), [team.dev.id]

    with team.world.fleet.database.transaction(team.world.id) as conn:
        assert wake_ups.find_due(conn, agent_ids) == []
    stream = listen(team.dev)
    with team.world.fleet.database.transaction(team.world.id) as conn:
        assert inboxes.agents_with_mail_due(conn, agent_ids) == []
        assert not sweeps.unoffered_mail(conn, agent_ids, timedelta())
    assert owed(team.dev) == []
    (first, *_) = team.dev.PeekInbox().deliveries
    (receipt,) = team.admin.GetReceipts(message_id=first.message.id, agent_handle="dev").receipts
    assert receipt.state == pb.RECEIPT_STATE_KEPT_FOR_NEXT_TURN
    assert compass("attention", "dev").startswith("Only steers")

    compass("attention", "@dev", "ALL")

    assert stream.texts(team.dev, 3) == waiting


def test_a_dm_goes_first_in_a_batch_that_has_no_room_for_all(team, quiet):
    quiet()
    team.admin.post(team.admin.OpenDM(peer_handle="dev").channel, "for you")

    assert owed(team.dev, max_messages=1) == ["for you"]


def test_a_worker_goes_on_taking_jobs_while_other_mail_waits(team, quiet, listen):
    queue = team.admin.CreateChannel(name="jobs", queue=True, member_handles=["dev"]).channel
    team.admin.UpdateChannelMembers(channel_id=queue.id, subscribe_handles=["dev"])
    quiet()
    for number in range(2):
        team.admin.post(queue, f"job {number}")
    stream = listen(team.dev, max_messages=1)

    for number in range(2):
        (got,) = stream.take(team.dev, 1)
        assert got.text == f"job {number}"
        stream.ack(team.dev, [got.id])
