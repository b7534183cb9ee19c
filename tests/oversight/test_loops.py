from itertools import cycle

import pytest

from compass.v1 import oversight_pb2 as pb
from compass_core.ids import NO_ID
from compass_core.store.turns import turns
from tests.delivery.helpers import assert_nothing_before_marker, owed, query, routed
from tests.store.workspace import Workspace
from tests.support.errors import refused
from tests.support.waiting import wait_until


def hops(viewer, message):
    routed(viewer.world)  # Which may lower the count.
    return viewer.GetReceipts(message_id=message.id).hops


def notices(person):
    return [
        message.blocks[0].text
        for channel in person.ListChannels().channels
        for message in person.ListMessages(channel_id=channel.id).messages
        if message.author_handle == "compass"
    ]


def answer(agent, channel, in_turn):
    """Take the agent's mail and reply to it. None if it has none."""
    routed(agent.world)
    ids = [each.message.id for each in agent.fetch().deliveries]
    if not ids:
        return None
    if in_turn:
        turn_id = agent.BeginTurn(message_ids=ids).turn_id
        reply = agent.post(channel, "and you?")
        agent.EndTurn(turn_id=turn_id, ack_message_ids=ids)
        return reply
    agent.Ack(message_ids=ids)
    return agent.post(channel, "and you?")


def test_a_ring_of_three_is_paused_once_and_resumed_with_a_fresh_count(team):
    ring = [team.lead, team.dev, team.qa]
    links = [team.world.channel(f"to-{n}", [ring[n - 1]], subscribe=[ring[n]]) for n in range(3)]
    team.admin.SetHopBudget(agent_handle="lead", hops=4)
    team.admin.post(links[0], "go")
    turns = cycle(range(3))

    def go_round():
        counts = []
        while reply := answer(ring[n := next(turns)], links[(n + 1) % 3], in_turn=n != 1):
            counts.append(hops(team.admin, reply))
        for _ in range(2):  # So that the agent which had no mail is next again.
            next(turns)
        return counts

    assert go_round() == [1, 2, 3, 4, 5]
    (paused,) = team.admin.ListPausedPosts().posts
    assert (paused.author_handle, paused.hops, paused.over_budget) == ("dev", 5, True)
    assert team.qa.ListMessages(channel_id=paused.channel_id).messages[0].id == paused.message_id
    (receipt,) = team.admin.GetReceipts(message_id=paused.message_id).receipts
    assert receipt.state == pb.RECEIPT_STATE_PAUSED
    (notice,) = wait_until(lambda: notices(team.admin))
    assert paused.message_id in notice
    assert [owed(each) for each in ring] == [[], [], []]

    with refused("PERMISSION_DENIED"):
        team.dev.ResumePosts(message_ids=[paused.message_id])
    with refused("NOT_FOUND"):
        team.world.user().ResumePosts(message_ids=[paused.message_id])
    team.admin.ResumePosts(message_ids=[paused.message_id])

    assert go_round() == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_an_owner_is_told_once_however_many_posts_the_loop_has(team):
    team.admin.SetHopBudget(agent_handle="dev", hops=1)
    go = team.post("go")
    routed(team.world)
    team.dev.Ack(message_ids=[go.id])
    answer(team.qa, team.channel, in_turn=True)
    answer(team.dev, team.channel, in_turn=False)
    wait_until(lambda: notices(team.admin))

    team.dev.post(team.channel, "again")
    routed(team.world)
    wait_until(lambda: not query(team.world, "SELECT FROM paused_posts WHERE NOT told"))

    assert (len(team.admin.ListPausedPosts().posts), len(notices(team.admin))) == (2, 1)
    team.post("a person's post always goes")
    assert owed(team.qa) == ["a person's post always goes"]


def test_hops_follow_the_turn_else_the_last_ack_and_a_repeated_ack_does_nothing(team):
    first = team.lead.post(team.channel, "follows nothing")
    assert hops(team.admin, first) == 0
    # In one batch with its manager's post, qa's answer would not deepen dev's.
    team.dev.Ack(message_ids=[first.id])
    deep = answer(team.qa, team.channel, in_turn=True)
    assert hops(team.admin, answer(team.dev, team.channel, in_turn=False)) == 2
    shallow = team.post("from a person")
    routed(team.world)

    turn_id = team.dev.BeginTurn(message_ids=[shallow.id]).turn_id
    assert hops(team.admin, team.dev.post(team.channel, "in the turn")) == 1
    steer = team.qa.post(team.channel, "@dev a steer from deeper down")
    routed(team.world)
    assert hops(team.admin, team.dev.post(team.channel, "the steer is unread")) == 1
    team.dev.Ack(message_ids=[steer.id])
    assert hops(team.admin, team.dev.post(team.channel, "steered")) == 2
    team.dev.EndTurn(turn_id=turn_id, ack_message_ids=[shallow.id])

    team.dev.Ack(message_ids=[deep.id])
    assert hops(team.admin, team.dev.post(team.channel, "afterwards")) == 1


@pytest.mark.slow
def test_a_manager_who_hands_out_1000_jobs_in_20_rounds_is_left_alone(store):
    workspace = Workspace(store)
    boss = workspace.agent("boss").id
    workers = [workspace.agent(f"w{n}", "boss").id for n in range(50)]
    channel_id = workspace.channel("jobs", "boss")

    for _ in range(20):
        jobs = [workspace.post(channel_id, f"@w{n} a job", boss) for n in range(50)]
        workspace.route(channel_id)
        acks = zip(workers, jobs, strict=True)
        workspace.run(
            turns.apply,
            [turns.Operation(turns.Step.ACK, {w: NO_ID}, frozenset([job])) for w, job in acks],
        )
        answers = [workspace.post(channel_id, "@boss done", worker) for worker in workers]
        workspace.route(channel_id)
        workspace.operate(turns.Step.ACK, boss, message_ids=answers)

    assert workspace.sql("SELECT count(*), max(hops) FROM channel_log") == [(2_000, 39)]


def test_a_paused_subtree_gets_and_sends_nothing_and_loses_nothing(team, listen):
    intern = team.world.agent("intern", team.dev)
    stream = listen(team.dev, team.qa)
    assert_nothing_before_marker(stream, team.dev)

    assert team.admin.SetAgentPaused(agent_handle="dev", paused=True, subtree=True).changed == 2
    team.dev.post(team.channel, "from the paused")
    team.post("@dev @intern hello")

    assert stream.texts(team.qa, 1) == ["@dev @intern hello"]
    assert (stream.unread(team.dev), owed(team.dev), owed(intern)) == ([], [], [])
    assert team.admin.CreateAgent(handle="late", parent_handle="intern").account.agent.paused
    peeked = team.admin.PeekInbox(agent_handle="dev")
    assert (peeked.paused, len(peeked.deliveries)) == (True, 1)
    with refused("NOT_FOUND"):
        team.world.user().SetAgentPaused(agent_handle=team.dev.ref)

    assert team.admin.SetAgentPaused(agent_handle="dev", subtree=True).changed == 3
    assert stream.texts(team.dev, 1) == ["@dev @intern hello"]
    assert stream.texts(team.qa, 1) == ["from the paused"]
    assert owed(intern) == ["!@dev @intern hello"]


def test_a_post_put_by_just_as_its_author_was_resumed_still_goes(team):
    team.admin.SetAgentPaused(agent_handle="dev", paused=True)
    team.dev.post(team.channel, "raced")
    routed(team.world)

    query(team.world, "UPDATE accounts SET paused = false")

    assert wait_until(lambda: owed(team.qa)) == ["raced"]


def test_one_resume_restarts_a_ring_that_answers_before_it_acks(team):
    ring = [team.lead, team.dev, team.qa]
    links = [team.world.channel(f"to-{n}", [ring[n - 1]], subscribe=[ring[n]]) for n in range(3)]
    team.admin.SetHopBudget(agent_handle="lead", hops=2)
    team.admin.post(links[0], "go")

    def go_round(n):
        counts = []
        while owed(agent := ring[n % 3]):
            ids = [each.message.id for each in agent.fetch().deliveries]
            counts.append(hops(team.admin, agent.post(links[(n := n + 1) % 3], "and you?")))
            agent.Ack(message_ids=ids)
        return counts

    first = go_round(0)
    assert first == [1, 2, 3]
    team.admin.ResumePosts(message_ids=[team.admin.ListPausedPosts().posts[0].message_id])

    assert go_round(len(first)) == [1, 2, 3]


def test_no_move_or_retirement_by_an_agent_loosens_a_budget(team, compass):
    def budget(handle):
        return compass.json("hop-budget", handle)["hops"]

    team.world.agent("roomy")
    drifter = team.world.agent("drifter")
    team.world.agent("intern", team.qa)
    for handle, most in ("lead", 20), ("qa", 5), ("roomy", 1_000):
        team.admin.SetHopBudget(agent_handle=handle, hops=most)

    team.dev.ReparentAgent(agent_handle="dev")
    drifter.ReparentAgent(agent_handle="drifter", new_parent_handle="roomy")
    team.lead.RetireAgent(agent_handle="qa")
    assert [budget(each) for each in ("dev", "drifter", "intern")] == [20, 100, 5]

    team.world.agent("moved", team.lead)
    team.admin.ReparentAgent(agent_handle="moved", new_parent_handle="roomy")
    assert budget("moved") == 1_000
    team.lead.ReparentAgent(agent_handle="moved", new_parent_handle="lead")
    assert compass.json("hop-budget", "moved") == {"hops": 20, "set_on": "lead"}


def test_doctor_and_receipts_say_that_a_post_for_nobody_is_over_budget(team, compass):
    team.admin.SetHopBudget(agent_handle="dev", hops=1)
    team.post("go")
    answer(team.qa, team.channel, in_turn=True)
    routed(team.world)
    team.dev.Ack(message_ids=[each.message.id for each in team.dev.fetch().deliveries])

    found = compass.invoke("doctor", key=team.dev.key).stdout

    (paused,) = team.admin.ListPausedPosts().posts
    assert "It follows 2 hops" in found
    assert f"compass resume {paused.message_id}" in found
    assert "The post is paused" in compass("receipts", paused.message_id)
    compass("resume", paused.message_id)
    assert hops(team.admin, team.dev.post(team.channel, "afresh")) == 1


def test_a_pair_that_rejects_and_complains_is_counted_deeper(team):
    message, counts = team.post("go"), []
    for agent in (team.dev, team.qa) * 2:
        routed(team.world)
        agent.Reject(message_ids=[message.id])
        message = agent.post(team.channel, "I cannot do that")
        counts.append(hops(team.admin, message))

    assert counts == [1, 2, 3, 4]
