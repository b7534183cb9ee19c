from functools import partial

from compass.v1 import identity_pb2
from tests.support.comms import race, recorded
from tests.support.errors import refused


def test_a_pane_has_one_id_and_only_its_first_opening_by_a_writer_is_an_event(fleet, world):
    agent = world.agent("agent")
    world.admin.SetAgentGrant(agent_handle=agent.ref, level=identity_pb2.GRANT_LEVEL_READ)
    agent.OpenAgentWorkspace(agent_handle="agent")
    assert not recorded(fleet, world, "agent_workspace_changed", agent.id)
    callers = [agent, world.admin] * 2
    opened = race(*(partial(each.OpenAgentWorkspace, agent_handle="agent") for each in callers))

    panes = {(each.workspace.id, each.workspace.agent_account_id) for each in opened}
    assert panes == {(agent.id, agent.id)}
    assert recorded(fleet, world, "agent_workspace_changed", agent.id) == [None]


def test_only_members_of_the_home_channel_open_a_pane(world):
    agent, guest = world.agent("agent"), world.user()
    for outsider in (guest, world.agent("sibling")):
        with refused("NOT_FOUND"):
            outsider.OpenAgentWorkspace(agent_handle=agent.ref)

    agent.UpdateChannelMembers(channel_id=agent.home_channel_id, add_member_handles=[guest.ref])
    assert guest.OpenAgentWorkspace(agent_handle=agent.ref).workspace.id == agent.id
