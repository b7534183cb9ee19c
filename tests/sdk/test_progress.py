"""Where requests and jobs stand, for those who only look on."""

import pytest

from compass.v1 import request_pb2 as pb
from compass_client import Client, InvalidArgument
from tests.delivery.helpers import routed
from tests.support.waiting import eventually

HOUR = 3_600


async def test_any_participant_sees_how_requests_stand_and_only_their_author_why(
    world, admin, scout
):
    onlooker, outsider = world.user(), world.user()
    queue = await admin.create_channel("jobs", queue=True, members=["scout", onlooker.handle])
    await admin.update_members(queue, subscribe=["scout"])
    done, refused, waiting = [
        await admin.post_request(queue, text, timeout=HOUR) for text in ("a", "b", "c")
    ]
    routed(world)
    scout.fetch(wait_ms=20_000)
    answer = scout.post(queue, "A", reply_to_message_id=done.id, finish=True)
    scout.fetch(wait_ms=20_000)
    scout.Reject(message_ids=[refused.id], reason="No parser")
    ids = [done.id, refused.id, answer.id, waiting.id]

    async def is_parked():
        return (await admin.list_progress([refused]))[0].job == pb.JOB_STATE_PARKED

    await eventually(is_parked)
    routed(world)
    seen = onlooker.ListProgress(message_ids=ids).progress

    assert [(each.message_id, each.request, each.answer_message_id) for each in seen] == [
        (done.id, pb.REQUEST_STATE_ANSWERED, answer.id),
        (refused.id, pb.REQUEST_STATE_FAILED, ""),
        (waiting.id, pb.REQUEST_STATE_WAITING, ""),
    ]
    assert (seen[0].job, seen[0].worker_name, seen[1].reason) == (pb.JOB_STATE_DONE, scout.ref, "")
    assert (await admin.list_progress([refused]))[0].reason == "No parser"
    assert outsider.ListProgress(message_ids=ids).progress == []
    with pytest.raises(InvalidArgument, match="limit is 1000"):
        await admin.list_progress([done] * 1_001)


async def test_a_request_is_posted_once_for_its_key_and_expires_unwatched(world, admin, scout):
    dm = await admin.open_dm("scout")
    first = await admin.post_request(dm, "Map it", timeout=0.001, key="map")

    assert (await admin.post_request(dm, "Again", key="map")).id == first.id
    async with Client(world.address, scout.key) as recipient:
        (progress,) = await recipient.list_progress([first])
    assert (progress.request, progress.job) == (pb.REQUEST_STATE_EXPIRED, pb.JOB_STATE_UNSPECIFIED)
