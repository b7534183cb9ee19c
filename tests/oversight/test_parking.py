import pytest

from compass.v1 import oversight_pb2 as pb
from tests.delivery.helpers import assert_nothing_before_marker, owed, query, routed
from tests.oversight.test_loops import notices
from tests.support.errors import refused
from tests.support.waiting import wait_until


def fail(agent, *messages, reason=""):
    turn_id = agent.BeginTurn(message_ids=[each.id for each in messages]).turn_id
    agent.EndTurn(turn_id=turn_id, failed=True, reason=reason)


def attempts(world):
    return [row[0] for row in query(world, "SELECT attempts FROM retries ORDER BY position")]


def succeed(agent, message):
    turn_id = agent.BeginTurn(message_ids=[message.id]).turn_id
    agent.EndTurn(turn_id=turn_id, ack_message_ids=[message.id])


def rest_is_over(world):
    query(world, "UPDATE retries SET retry_at = retry_at - interval '2 hours'")
    query(world, "UPDATE turns SET retry_at = now()")


def test_five_failures_while_others_succeed_park_a_message_for_that_agent(team):
    poison, good, _ = (team.post(text) for text in ("poison", "good", "last"))
    routed(team.world)
    fail(team.dev, poison, good)
    succeed(team.dev, good)
    for _ in range(4):
        fail(team.dev, poison)
    assert (attempts(team.world), list(team.admin.ListParked().messages)) == ([4], [])

    fail(team.dev, poison, reason="KeyError: `@qa`")

    assert (owed(team.dev), owed(team.qa)) == (["last"], ["poison", "good", "last"])
    (parked,) = team.admin.ListParked(agent_handle="dev").messages
    assert (parked.preview, parked.attempts, parked.rejected) == ("poison", 5, False)
    assert parked.reason == "KeyError: `@qa`"
    assert list(team.world.user().ListParked().messages) == []
    (notice,) = wait_until(lambda: notices(team.admin), 20)
    assert "Mail was parked for `dev`" in notice
    assert notice.endswith("`KeyError: '@qa'`")


def test_a_notice_of_several_agents_gives_each_different_error(team):
    job = team.post("@agents job")
    routed(team.world)
    for agent, reason in (team.dev, "503"), (team.lead, "No credit"), (team.qa, "503"):
        fail(agent, job, reason=reason)
    are_ill = "INSERT INTO due_notices (agent_id, kind, due_at) SELECT agent_id, 'ill', now()"
    query(team.world, f"{are_ill} FROM retries")

    (notice,) = wait_until(lambda: notices(team.admin), 20)
    assert notice.splitlines()[2::2] == [
        "The last word from `dev`, `qa`: `503`",
        "The last word from `lead`: `No credit`",
    ]


@pytest.mark.slow
def test_an_agent_that_fails_at_everything_keeps_its_mail_and_its_owner_is_told_once(team):
    jobs = [team.post(f"job {n}") for n in range(20)]
    routed(team.world)
    sizes = []
    for _ in range(60):
        mail = [each.message for each in team.dev.fetch().deliveries]
        sizes.append(len(mail))
        fail(team.dev, *mail, reason="503")
        rest_is_over(team.world)

    assert sizes[:7] == [20, 10, 10, 5, 5, 5, 5]
    assert list(team.admin.ListParked().messages) == []
    (notice,) = wait_until(lambda: notices(team.admin), 20)
    assert "Every turn is failing for `dev`" in notice

    fail(team.dev, jobs[0])
    team.post("new")
    team.post("@dev steer")
    assert owed(team.dev) == ["!@dev steer"]
    done = []
    for _ in range(22):
        rest_is_over(team.world)
        for each in team.dev.fetch(max_messages=1).deliveries:
            succeed(team.dev, each.message)
            done.append(each.message.id)
    assert len(set(done)) == 22
    assert not query(team.world, "SELECT FROM due_notices WHERE due_at IS NOT NULL")


def test_one_that_fails_alone_blocks_nothing_and_is_parked_after_a_day(team, listen):
    stream = listen(team.dev)
    lone = team.post("lone")
    stream.take(team.dev, 1)
    for _ in range(10):
        stream.end(team.dev, stream.begin(team.dev, [lone.id]), failed=True)

    assert_nothing_before_marker(stream, team.dev)
    assert list(team.admin.ListParked().messages) == []
    assert len(team.admin.PeekInbox(agent_handle="dev").deliveries) == 1

    query(team.world, "UPDATE turns SET failing_since = now() - interval '1 day'")
    fail(team.dev, lone)
    assert [each.message_id for each in team.admin.ListParked().messages] == [lone.id]


def test_what_a_turn_takes_and_does_not_ack_comes_again_after_a_rest(team, listen):
    def rests(message):
        return query(
            team.world,
            """
            SELECT r.retry_at >= began_at + interval '1 s'
            FROM retries r JOIN turns USING (agent_id) JOIN channel_log USING (channel_id, position)
            WHERE message_id = :id
            """,
            id=message.id,
        )

    stream = listen(team.dev)
    left, acked = team.post("left"), team.post("acked")
    stream.take(team.dev, 2)

    stream.end(team.dev, stream.begin(team.dev, [left.id, acked.id]), [acked.id])
    team.qa.EndTurn(turn_id=team.qa.BeginTurn(message_ids=[left.id]).turn_id)

    assert (rests(left), rests(acked)) == ([(True,), (True,)], [])
    assert stream.batch(team.dev) == ([(left.id, "left", False, True)], 0, True)


def test_an_ack_does_not_undo_a_rejection(team):
    ids = [team.post(text).id for text in ("@dev one", "two")]
    routed(team.world)

    team.dev.Reject(message_ids=ids[:1])
    team.dev.Ack(message_ids=ids)
    team.admin.RetryParked(agent_handle="dev", message_ids=ids[:1])

    assert owed(team.dev) == ["!@dev one"]


@pytest.mark.parametrize("text", ["@dev steer", "deliver"])
def test_finishing_a_message_undoes_its_rejection(team, text):
    job = team.post(text)
    routed(team.world)

    team.dev.Reject(message_ids=[job.id], reason="no")
    team.dev.post(job.channel_id, "after all", reply_to_message_id=job.id, finish=True)

    assert (list(team.admin.ListParked().messages), owed(team.dev)) == ([], [])


def test_a_rejected_message_is_parked_until_its_owner_retries_or_discards_it(team, listen):
    stream = listen(team.dev, max_messages=2)
    ids = [team.post(text).id for text in ("one", "@dev two", "three")]
    stream.take(team.dev, 3)

    team.dev.Reject(message_ids=ids[:2], reason="not mine")
    team.post("four")

    assert stream.texts(team.dev, 1) == ["four"]
    first = team.admin.ListParked(page_size=1)
    second = team.admin.ListParked(page_token=first.next_page_token)
    parked = [*first.messages, *second.messages]
    assert [(each.message_id, each.reason) for each in parked] == [
        (id, "not mine") for id in ids[:2]
    ]
    stream.ack(team.dev, [each.message.id for each in team.dev.fetch().deliveries])
    with refused("NOT_FOUND", "nothing was changed"):
        team.admin.DiscardParked(agent_handle="dev", message_ids=ids)

    team.admin.DiscardParked(agent_handle="dev", message_ids=ids[:1])
    team.admin.RetryParked(agent_handle="dev", message_ids=ids[1:2])

    assert stream.batch(team.dev) == ([(ids[1], "@dev two", True, True)], 0, True)
    assert team.dev.PeekInbox().parked == 0
    (receipt,) = team.admin.GetReceipts(message_id=ids[0], agent_handle="dev").receipts
    assert receipt.state == pb.RECEIPT_STATE_DISCARDED


@pytest.mark.slow
def test_a_lapse_spends_an_attempt_unless_the_servers_were_down_and_managers_hear_once(team):
    message = team.post("@lead @dev @qa work")
    routed(team.world)
    for agent in team.lead, team.dev, team.qa:
        agent.BeginTurn(message_ids=[message.id])

    query(
        team.world,
        """
        UPDATE turns SET expires_at = now(),
            began_at = CASE WHEN agent_id = :since_before_any_node THEN '2000-01-01' ELSE now() END
        """,
        since_before_any_node=team.qa.id,
    )

    (for_lead,) = wait_until(lambda: notices(team.lead), timeout=20)
    assert "`dev`, `qa`" in for_lead
    (for_owner,) = set(notices(team.admin)) - {for_lead}
    assert ": `lead`." in for_owner
    spent = query(team.world, "SELECT agent_id, attempts FROM retries")
    assert dict(spent) == {team.lead.id: 1, team.dev.id: 1, team.qa.id: 0}
    assert len(team.admin.PeekInbox(agent_handle="lead").deliveries) == 2
