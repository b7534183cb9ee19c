"""Which routed posts make a waiting requester look for its answer."""

import asyncio
from dataclasses import replace
from unittest.mock import Mock

from compass.v1 import comms_pb2, request_pb2
from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_core.mail.announcements import decode, encode
from compass_core.store.channels import dms
from compass_core.store.work import requests
from tests.store.workspace import LIMITS, Workspace


def test_only_a_possible_reply_wakes_it_while_any_mail_wakes_a_fetch(store):
    workspace = Workspace(store)
    admin, worker_id = workspace.admin, workspace.agent("worker").id
    hall_id = workspace.channel("hall", "worker")
    workspace.update(hall_id, subscribe_handles=["worker"])
    opening = comms_pb2.OpenDMRequest(peer_handle="worker")
    dm_id = workspace.run(dms.open_dm, admin, opening, LIMITS).channel.id
    request = request_pb2.PostRequestRequest(
        channel_id=dm_id, blocks=[{"text": "well?"}], timeout_ms=60_000
    )
    mocks = {"report": Mock(), "serve_replays": Mock()}
    fanout = WorkspaceFanout(workspace.id, "node", Mock(), Mock(), Mock(), hint_age=0, **mocks)

    def woken_by_routing(channel_id):
        with (
            fanout.watching(requester := asyncio.Event()) as watch,
            fanout.polling(replace(admin, id=worker_id)) as fetch,
        ):
            watch({worker_id})
            fanout.on_announcement(decode(encode(workspace.route(channel_id))))
            return requester.is_set(), fetch.is_set()

    workspace.run(requests.post_request, admin, requests.draft(request, LIMITS))
    assert woken_by_routing(dm_id) == (False, True)
    workspace.post(hall_id, "other mail")
    assert woken_by_routing(hall_id) == (False, True)
    workspace.post(dm_id, "done", worker_id)
    assert woken_by_routing(dm_id) == (True, True)
