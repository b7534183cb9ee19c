"""Who can be assigned, and what becomes of an assignee that can no longer work."""

import pytest

from compass.v1 import identity_pb2
from compass.v1 import task_pb2 as pb
from tests.support.errors import refused
from tests.support.world import Actor
from tests.tasks.test_tasks import every

USER, AGENT = pb.ASSIGNEE_TYPE_USER, pb.ASSIGNEE_TYPE_AGENT

LOSSES = {
    "suspended": lambda admin, agent: agent.owner.SetAgentSuspended(
        agent_handle=agent.ref, suspended=True
    ),
    "grant revoked": lambda admin, agent: admin.SetAgentGrant(agent_handle=agent.ref),
    "retired": lambda admin, agent: agent.owner.RetireAgent(agent_handle=agent.ref),
    "owner removed": lambda admin, agent: admin.RemoveMember(handle=agent.owner.handle),
}


def test_everyone_sees_every_granted_agent_with_or_without_a_key_and_no_other(world):
    admin, member = world.admin, world.user()
    keyless = admin.CreateAgent(handle="keyless").account
    waiting = member.CreateAgent(handle="waiting").account

    listed = every(member.ListTaskAssignees, "assignees", page_size=1)
    task = member.CreateTask(title="T", assignee={"type": AGENT, "id": keyless.id}).task

    assert [(each.type, each.handle) for each in listed] == [
        (USER, admin.handle),
        (USER, member.handle),
        (AGENT, f"{admin.handle}/keyless"),
    ]
    assert task.assignee == listed[-1]
    assert task.assignee.available
    with refused("NOT_FOUND", "needs a grant"):
        admin.CreateTask(title="T", assignee={"type": AGENT, "id": waiting.id})
    with refused("FAILED_PRECONDITION", "unavailable"):
        member.CreateTask(title="T", assignee={"handle": "waiting"})


def test_the_legacy_field_assigns_a_person_alone_and_the_type_must_match(world):
    admin, scout = world.admin, world.agent("scout")

    assert admin.CreateTask(title="T", assignee_user_id=admin.id).task.assignee.id == admin.id
    with refused("INVALID_ARGUMENT", "legacy"):
        admin.UpdateTask(task_id="1", assignee_user_id=admin.id, assignee={"id": admin.id})
    with refused("NOT_FOUND", "No person"):
        admin.UpdateTask(task_id="1", assignee_user_id=scout.id)
    with refused("NOT_FOUND", "No agent"):
        admin.UpdateTask(task_id="1", assignee={"type": AGENT, "id": admin.id})
    assert not admin.UpdateTask(task_id="1", assignee_user_id="").task.HasField("assignee")


def test_assignment_delivers_nothing_and_grants_nothing(world):
    admin, scout = world.admin, world.agent("scout")
    admin.SetAgentGrant(agent_handle=scout.ref, level=identity_pb2.GRANT_LEVEL_READ)

    task = admin.CreateTask(title="@scout go", assignee={"handle": " @Scout"}).task
    marker = admin.post(scout.home_channel_id, "marker")

    assert [each.message.id for each in scout.fetch(wait_ms=20_000).deliveries] == [marker.id]
    assert list(scout.ListTasks(assigned_to_me=True).tasks) == [task]
    with refused("PERMISSION_DENIED", "WRITE"):
        scout.UpdateTask(task_id="1", status=pb.TASK_STATUS_DONE)
    with refused("PERMISSION_DENIED", "WRITE"):
        scout.AddTaskComment(task_id="1", body="Done")


@pytest.mark.parametrize("loss", LOSSES)
def test_an_unavailable_assignee_stays_blocks_no_edit_and_gets_nothing_new(world, loss):
    admin, scout = world.admin, world.agent("scout", owner=world.user())
    ref = {"type": AGENT, "id": scout.id}
    admin.CreateTask(title="Held", assignee=ref)

    LOSSES[loss](admin, scout)

    edited = admin.UpdateTask(task_id="1", title="Still held", assignee=ref).task
    assert (edited.assignee.handle, edited.assignee.available) == (scout.ref, False)
    assert list(admin.ListTasks(assignee=ref).tasks) == [edited]
    with refused("FAILED_PRECONDITION", "unavailable"):
        admin.CreateTask(title="More", assignee=ref)
    assert not admin.UpdateTask(task_id="1", assignee={}).task.HasField("assignee")


def test_a_removed_person_stays_as_unavailable_and_leaves_the_list(world):
    admin, member = world.admin, world.user()
    admin.CreateTask(title="Held", assignee_user_id=member.id)

    admin.RemoveMember(handle=member.handle)

    (task,) = admin.ListTasks(assignee={"handle": member.handle}).tasks
    assert (task.assignee.id, task.assignee.available) == (member.id, False)
    assert [each.id for each in admin.ListTaskAssignees().assignees] == [admin.id]


def test_a_service_key_uses_tasks_but_is_no_assignee_and_only_appends(world):
    service = Actor(world, world.admin.CreateServiceKey(name="ci").secret)

    task = service.CreateTask(title="Red", assignee={"handle": world.admin.handle}).task
    comment = service.AddTaskComment(task_id="1", body="Log").comment

    assert task.created_by_handle == comment.author_handle == "ci.service"
    assert [each.id for each in service.ListTaskAssignees().assignees] == [world.admin.id]
    with refused("NOT_FOUND"):
        service.UpdateTask(task_id="1", assignee={"id": task.created_by_account_id})
    with refused("PERMISSION_DENIED"):
        service.UpdateTaskComment(comment_id=comment.id, body="Other")


def test_with_agents_off_assignments_are_kept_and_new_ones_refused(own_fleet):
    own_fleet.start_api()
    world = own_fleet.world()
    ref = {"type": AGENT, "id": world.agent("scout").id}
    world.admin.CreateTask(title="Held", assignee=ref)

    admin = world.admin.at(own_fleet.start_api(agents_enabled=0).address)

    assert admin.UpdateTask(task_id="1", title="Kept", assignee=ref).task.assignee.id == ref["id"]
    with refused("FAILED_PRECONDITION", "COMPASS_AGENTS_ENABLED"):
        admin.CreateTask(title="More", assignee=ref)
    assert admin.UpdateTask(task_id="1", assignee_user_id=admin.id).task.assignee.id == admin.id
