"""A node remembers the names that it has found, and never tells an author what no longer holds."""

import asyncio
from types import SimpleNamespace

import pytest

from compass.v1 import comms_pb2
from compass_api.posting.foretelling import Foreteller
from compass_core.db.database import AsyncDatabase
from compass_core.store.messages import posts
from tests.store.workspace import LIMITS, Workspace

LOSSES = {
    "it moves away": lambda team: team.admin.ReparentAgent(agent_handle="worker"),
    "it retires": lambda team: team.admin.RetireAgent(agent_handle="worker"),
    "it is denied": lambda team: team.admin.SetChannelAccess(
        channel=team.room.id, deny_handles=["worker"]
    ),
    "the channel moves": lambda team: team.admin.ReparentChannel(
        channel_id=team.room.id, new_parent_agent_handle="loner"
    ),
}


def unresolved(author, channel, text):
    """The same of a post that looks its names up and of the next, which need not."""
    first, second = (author.post(channel, text).unresolved_mentions for _ in range(2))
    assert first == second
    return first


@pytest.mark.parametrize("loss", LOSSES)
def test_a_name_is_unresolved_as_soon_as_its_agent_is_out(team, loss):
    assert unresolved(team.admin, team.room, "@worker") == []

    LOSSES[loss](team)

    assert unresolved(team.admin, team.room, "@worker") == ["worker"]


def test_it_follows_a_member_that_is_removed_and_added_again(world, team):
    channel = world.channel("hall", [team.loner])

    for change, expected in [("add", []), ("remove", ["loner"]), ("add", [])]:
        handles = {f"{change}_member_handles": ["loner"]}
        team.admin.UpdateChannelMembers(channel_id=channel.id, **handles)

        assert unresolved(team.admin, channel, "@loner") == expected


def test_a_name_is_remembered_for_one_author_and_channel_alone(world, team):
    assert unresolved(team.worker, team.room, "@parent") == []
    assert unresolved(team.lead, team.room, "@parent") == ["parent"]

    hall = world.channel("hall", [team.worker, team.lead])
    assert unresolved(team.worker, hall, "@parent") == []
    assert unresolved(team.worker, world.channel("nook", [team.worker]), "@parent") == ["parent"]

    team.admin.ReparentAgent(agent_handle="worker", new_parent_handle="loner")

    assert unresolved(team.worker, hall, "@parent") == ["parent"]


async def test_a_repeated_steer_is_hurried_with_no_look_up_until_access_changes(
    store, store_settings
):
    workspace = Workspace(store)
    for handle in "dev", "other":
        workspace.agent(handle)
    channel_id = workspace.channel("all", "dev")
    request = comms_pb2.PostMessageRequest(channel_id=channel_id, blocks=[{"text": "@dev go"}])
    database, look_ups, hurried = AsyncDatabase(store_settings, on_queued=print), [], []

    async def commit(workspace_id, statement):
        look_ups.append(len(hurried))
        return await database.commit(workspace_id, statement)

    async def store_it(draft):
        (stored,) = await database.commit(
            workspace.id, posts.post_together([(workspace.admin, draft)])
        )
        return stored or posts.Stored(
            await database.run(workspace.id, posts.post, workspace.admin, draft)
        )

    foreteller = Foreteller(SimpleNamespace(commit=commit), SimpleNamespace(hurry=hurried.append))
    try:
        for number in range(6):
            if number == 3:
                await asyncio.to_thread(workspace.move, "other", "dev")
            draft = posts.draft(request, LIMITS)
            await foreteller.during(workspace.admin, draft, store_it(draft))
    finally:
        await database.close()

    assert look_ups == [0, 3]
    assert hurried == [(workspace.id, channel_id)] * 6
