"""One status for each agent, which its receipts agree with."""

from compass.v1 import identity_pb2
from compass.v1 import oversight_pb2 as pb
from tests.delivery.helpers import routed
from tests.oversight.test_budgets import limit
from tests.oversight.test_receipts import why
from tests.support.errors import refused


def states(viewer, *agent_ids):
    return {
        each.agent_handle: pb.AgentState.Name(each.state).removeprefix("AGENT_STATE_")
        for each in viewer.ListAgentStatuses(agent_account_ids=agent_ids).statuses
    }


def test_a_status_and_a_receipt_name_the_same_obstacle(team):
    admin, message = team.admin, team.post("work")
    routed(team.world)

    def check(state, words):
        (status,) = admin.ListAgentStatuses(agent_account_ids=[team.dev.id]).statuses
        assert pb.AgentState.Name(status.state) == f"AGENT_STATE_{state}"
        assert words in status.explanation.split(". It also")[0]
        assert words in why(team, message, "dev")
        assert states(admin).get("dev", "OFFLINE") == state

    check("OFFLINE", "is offline")
    limit(team, "dev", tokens=10)
    team.dev.ReportUsage(input_tokens=10, client_request_id="1")
    check("AT_LIMIT", "has reached the limit of 10 tokens per day on @dev")
    admin.StopAgents(agent_handle="dev")
    check("STOPPED", "is stopped")
    for paused in False, True:
        admin.SetAgentPaused(agent_handle="dev", paused=paused)
    check("PAUSED", "is paused")
    admin.SetAgentGrant(agent_handle="dev", level=identity_pb2.GRANT_LEVEL_NONE)
    check("NO_ACCESS", "has no access to this workspace")
    admin.SetAgentSuspended(agent_handle="dev", suspended=True)
    check("SUSPENDED", "is suspended")


def test_an_agent_is_held_until_the_posts_of_its_loop_are_decided(team):
    team.admin.SetHopBudget(agent_handle="qa", hops=1)
    first = team.post("serve")
    for agent in team.dev, team.qa:
        routed(team.world)
        agent.Ack(message_ids=[each.message.id for each in agent.fetch().deliveries])
        agent.post(team.channel, "back")
    routed(team.world)

    assert states(team.admin) == {"qa": "LOOP_HELD"}
    (post,) = team.admin.ListPausedPosts().posts
    assert (post.owner_handle, post.root_message_id) == (team.admin.handle, first.id)
    team.admin.DropPosts(message_ids=[post.message_id])
    team.qa.BeginTurn()
    assert states(team.admin) == {}
    assert states(team.admin, team.qa.id) == {"qa": "WORKING"}


def test_a_status_is_given_only_to_those_who_see_the_agent(team):
    member, other = team.world.user(), team.world.user()
    registered = member.RegisterAgent(handle="new").agent.account_id
    team.admin.SetAgentPaused(agent_handle="dev", paused=True)
    asked = registered, team.dev.id, member.id, "not an id"

    assert states(team.admin, *asked) == {"new": "NO_ACCESS", "dev": "PAUSED"}
    assert states(member, *asked) == {"new": "NO_ACCESS"}
    assert states(other, *asked) == states(other) == {}
    team.world.channel("shared", members=[other, team.dev])
    assert states(other, *asked) == states(other) == {"dev": "PAUSED"}
    with refused("INVALID_ARGUMENT"):
        states(member, *[registered] * 1_001)


def test_a_spawned_agent_has_no_access_while_its_spawner_is_suspended(team):
    team.admin.SetSpawnAllowance(agent_handle="lead", allowance=1)
    team.lead.SpawnAgent(handle="child")
    team.admin.SetAgentSuspended(agent_handle="lead", suspended=True)

    assert states(team.admin) == {"lead": "SUSPENDED", "child": "NO_ACCESS"}


def test_an_agent_is_failing_until_a_turn_goes_well_and_only_its_overseers_learn_why(team):
    def turn(**how):
        ids = [team.post("@dev work").id]
        routed(team.world)
        turn_id = team.dev.BeginTurn(message_ids=ids).turn_id
        team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[] if how else ids, **how)

    def words(viewer):
        return [each.explanation.split(" ", 1)[1] for each in viewer.ListAgentStatuses().statuses]

    turn(failed=True, reason="KeyError:\n'plan'")

    assert states(team.admin) == {"dev": "FAILING"}
    assert words(team.admin) == ["has failed its last turn (KeyError: 'plan')."]
    assert words(team.qa) == ["has failed its last turn."]
    turn()
    assert states(team.admin) == {}
