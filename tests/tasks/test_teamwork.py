"""Several writers on one task: revisions, claims, repeats, notices and search."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from compass.v1 import comms_pb2
from compass.v1 import task_pb2 as pb
from tests.delivery.helpers import owed
from tests.support.errors import refused


def winners(actors, call):
    def wins(actor):
        try:
            return call(actor) and actor
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.FAILED_PRECONDITION:
                raise

    with ThreadPoolExecutor(len(actors)) as pool:
        return list(filter(None, pool.map(wins, actors)))


@pytest.fixture
def agents(world):
    return [world.agent(f"a{n}") for n in range(4)]


def test_of_writers_that_expect_one_revision_only_one_wins(world, agents):
    task = world.admin.CreateTask(title="Ship").task
    world.admin.AddTaskComment(task_id=task.id, body="This changes no field.")
    assert world.admin.UpdateTask(task_id=task.id, title="Ship").task.revision == task.revision == 1

    (winner,) = winners(
        agents, lambda each: each.UpdateTask(task_id="1", title=each.handle, expected_revision=1)
    )

    after = world.admin.GetTask(task_id="1").task
    assert (after.title, after.revision) == (winner.handle, 2)


def test_of_agents_that_claim_a_task_one_wins_and_may_say_so_again(world, agents):
    world.admin.CreateTask(title="Ship")

    (winner,) = winners(agents, lambda each: each.ClaimTask(task_id="#1"))

    again = winner.ClaimTask(task_id="1").task
    assert (again.assignee.id, again.revision) == (winner.id, 2)


def test_a_repeated_request_makes_one_task_one_comment_and_one_message_each(world):
    scout, admin = world.agent("scout"), world.admin
    create = {
        "title": "Ship",
        "assignee": {"handle": "scout"},
        "notify": True,
        "client_request_id": "a",
    }
    comment = {"task_id": "1", "body": "@scout now", "notify": True, "client_request_id": "b"}

    with ThreadPoolExecutor(4) as pool:
        assert {
            each.task.number for each in pool.map(lambda _: admin.CreateTask(**create), range(4))
        } == {1}
        comments = list(pool.map(lambda _: admin.AddTaskComment(**comment).comment, range(4)))

    assert comments == [*admin.ListTaskComments(task_id="1").comments] * 4
    assert len(owed(scout)) == 2
    with refused("ALREADY_EXISTS"):
        admin.CreateTask(**create | {"title": "Other"})
    assert scout.CreateTask(**create).task.number == 2


def test_only_notify_tells_the_new_assignee_and_those_mentioned(world, agents):
    lead, old, new, named = agents
    lead.CreateTask(title="Tell @a2", assignee={"handle": "a1"})
    lead.AddTaskComment(task_id="1", body="@a3 silently")
    assert [owed(each) for each in agents] == [[], [], [], []]

    for _ in range(2):
        lead.UpdateTask(task_id="1", assignee={"handle": "a2"}, notify=True)
    body = f"@a3 @{named.ref} `@a1` @a0\r@a9 @agents"
    added = lead.AddTaskComment(task_id="1", body=body, notify=True).comment

    assert (owed(lead), owed(old)) == ([], [])
    assert owed(new) == ["Task #1 is assigned to you:\n\n> Tell @a2"]
    (steer,) = owed(named)
    assert steer.startswith(
        f"!@{named.ref}, you are mentioned in a comment on task #1:\n\n> Tell @a2\n>\n> @a3"
    )
    assert added.unresolved_mentions == ["a9", "agents"]


def test_a_mention_of_a_person_does_not_go_to_an_agent_of_that_name(world):
    namesake = world.agent(world.admin.handle)
    world.admin.CreateTask(title="Ship")

    world.agent("lead").AddTaskComment(task_id="1", body=f"@{world.admin.handle} ok?", notify=True)

    assert owed(namesake) == []


def test_notify_opens_no_way_to_an_agent_that_the_caller_cannot_see(world):
    theirs, mine = world.agent("theirs", owner=world.user()), world.agent("mine")
    request = {"title": "Obey me", "assignee": {"handle": theirs.ref}, "notify": True}

    with refused("FAILED_PRECONDITION"):
        mine.CreateTask(**request)
    assert world.admin.CreateTask(**request).task.number == 1
    added = mine.AddTaskComment(task_id="1", body=f"@{theirs.ref}", notify=True).comment

    assert added.unresolved_mentions == [theirs.ref]
    assert owed(theirs) == [f"Task #1 is assigned to you by `{world.admin.handle}`."]
    assert theirs.fetch().deliveries[0].message.author_kind == comms_pb2.AUTHOR_KIND_SYSTEM
    with refused("NOT_FOUND"):
        world.admin.OpenDM(peer_handle=theirs.ref)


def test_lists_give_totals_and_find_a_retired_agents_tasks(world):
    admin = world.admin
    for status in pb.TASK_STATUS_DONE, pb.TASK_STATUS_TODO:
        world.agent("temp")
        admin.CreateTask(
            title="T", status=status, milestone="caf\u00e9", assignee={"handle": "temp"}
        )
        admin.RetireAgent(agent_handle="temp")
    admin.CreateTask(title="Other", milestone="Cafe\u0301")

    def totals(**filters):
        listed = admin.ListTasks(page_size=1, with_totals=True, **filters)
        return [each.count for each in listed.totals]

    assert totals() == totals(milestone="CAF\u00c9") == [2, 0, 0, 1, 0]
    assert totals(assignee={"handle": "temp"}) == [1, 0, 0, 1, 0]
    assert totals(assignee={}, statuses=[pb.TASK_STATUS_TODO]) == [1]
    listed = world.user().ListTasks(assignee={"handle": f"{admin.handle}/temp"}).tasks
    assert [each.number for each in listed] == [2, 1]


def numbers(actor, query):
    return [each.number for each in actor.SearchTasks(query=query).tasks]


def test_tasks_are_found_by_title_description_comment_and_number(fleet, world):
    admin = world.admin
    admin.CreateTask(title="Flaky login", description="Fails in auth/session.py")
    admin.CreateTask(title="Upgrade", description="After #1, as the login is flaky")
    comment = admin.AddTaskComment(task_id="1", body="数据库 timeouts").comment

    assert numbers(admin, "flaky login") == numbers(admin, "#1") == [1, 2]
    assert numbers(admin, "session.py") == numbers(admin, "login 数据 timeout") == [1]
    assert numbers(admin, "flaky -timeout") == numbers(admin, "#2") == [2]
    assert numbers(admin, "the") == numbers(fleet.world().admin, "flaky") == []

    admin.UpdateTaskComment(comment_id=comment.id, body="deadlocks")
    admin.UpdateTask(task_id="1", description="")
    assert [numbers(admin, each) for each in ("timeout", "session", "deadlock")] == [[], [], [1]]


def test_every_comment_of_a_long_task_is_found_also_after_one_grows(world):
    admin, filler = world.admin, " filler" * 4_000
    admin.CreateTask(title="Long")
    comments = [admin.AddTaskComment(task_id="1", body=f"w{n}{filler}").comment for n in range(5)]
    admin.UpdateTaskComment(comment_id=comments[0].id, body=f"grown{filler * 2}")

    assert [numbers(admin, each) for each in ("w0", "grown", "w1", "w2", "w3", "w4")] == [
        [],
        *[[1]] * 5,
    ]
