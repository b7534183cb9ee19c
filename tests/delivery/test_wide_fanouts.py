"""A fan-out that is handed over in two parts."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_core.mail import positions
from compass_core.mail.announcements import Routed
from compass_core.mail.records import Audience

AGENT_IDS = list(map(str, range(1_000)))


def routed(position):
    audience = Audience(AGENT_IDS, True, (), positions.of([position]))
    return Routed("channel", position, position, 0, [audience], [])


async def test_some_agents_go_ahead_and_the_next_batch_overtakes_none_of_the_rest():
    fanout = WorkspaceFanout(
        "workspace", "node", Mock(), Mock(), Mock(), hint_age=0, report=Mock(), serve_replays=Mock()
    )
    pushes = [[] for _ in AGENT_IDS]
    for agent_id, own in zip(AGENT_IDS, pushes, strict=True):
        fanout.readers[agent_id] = SimpleNamespace(receive=own.append, writer=None)

    def received():
        return [[push.first for push in own] for own in pushes]

    fanout.on_announcement(routed(1))
    fanout.on_announcement(routed(2))
    assert received() == [[1, 2]] * 250 + [[1]] * 750

    await asyncio.sleep(0)
    assert received() == [[1, 2]] * 1_000
