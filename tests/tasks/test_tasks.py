"""Creating, changing, listing and discussing tasks."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from compass.v1 import task_pb2 as pb
from tests.support.errors import refused
from tests.support.subscriber import Subscriber, payloads


def every(list_rpc, field, **request):
    items, token = [], ""
    while True:
        page = list_rpc(page_token=token, **request)
        items += getattr(page, field)
        if not (token := page.next_page_token):
            return items


def test_each_workspace_numbers_its_own_tasks_without_gaps_even_in_a_race(fleet, world):
    other = fleet.world()
    with refused("NOT_FOUND"):
        world.admin.CreateTask(title="Lost", assignee={"handle": "nobody"})
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda n: world.admin.CreateTask(title=f"T{n}").task, range(12)))
    theirs = other.admin.CreateTask(title="Theirs").task

    assert sorted(task.number for task in made) == list(range(1, 13))
    assert theirs.number == 1
    assert [task.id for task in other.admin.ListTasks().tasks] == [theirs.id]
    for typed in "1", " #1 ", theirs.id.upper():
        assert other.admin.GetTask(task_id=typed).task == theirs
    for typed in "2", made[0].id, "", "9" * 30:
        with refused("NOT_FOUND", "Give its number"):
            other.admin.GetTask(task_id=typed)


def test_an_update_leaves_absent_fields_alone_and_clears_empty_ones(world):
    admin = world.admin
    texts = {"description": "Why", "milestone": "v1", "owner_label": "Platform"}
    made = admin.CreateTask(title=" Ship ", assignee={"handle": admin.handle}, **texts).task

    moved = admin.UpdateTask(task_id="1", status=pb.TASK_STATUS_DONE).task
    cleared = admin.UpdateTask(task_id="1", assignee={}, **dict.fromkeys(texts, "")).task

    assert (made.title, made.status) == ("Ship", pb.TASK_STATUS_TODO)
    made.status, made.updated_at_unix_ms = pb.TASK_STATUS_DONE, moved.updated_at_unix_ms
    made.revision += 1
    assert moved == made
    assert {name: getattr(moved, name) for name in texts} == texts
    assert not any(getattr(cleared, name) for name in texts)
    assert (cleared.title, cleared.HasField("assignee")) == ("Ship", False)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"title": " "}, "blank"),
        ({"title": "x" * 257}, "limit is 256"),
        ({"milestone": "x" * 129}, "limit is 128"),
        ({"owner_label": "a\0"}, "NUL"),
        ({"description": "é" * 131_073}, "limit is 262144"),
        ({"status": 9}, "IN_PROGRESS"),
        ({"assignee": {"type": pb.ASSIGNEE_TYPE_AGENT}}, "no id"),
        ({"assignee": {}, "assignee_user_id": ""}, "Send only assignee"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_refused_and_changes_nothing(world, fields, reason):
    made = world.admin.CreateTask(title="Ship").task
    fields = {"title": "Other"} | fields

    with refused("INVALID_ARGUMENT", reason):
        world.admin.CreateTask(**fields)
    with refused("INVALID_ARGUMENT", reason):
        world.admin.UpdateTask(task_id=made.id, **fields)

    assert list(world.admin.ListTasks().tasks) == [made]


def test_every_combination_of_filters_pages_through_exactly_its_tasks(world):
    chance, admin, scout = random.Random(4), world.admin, world.agent("scout")
    choices = {
        "assignee": [{}, {"id": admin.id}, {"id": scout.id}],
        "milestone": ["", "V1", "*"],
        "status": [pb.TASK_STATUS_TODO, pb.TASK_STATUS_BLOCKED, pb.TASK_STATUS_DONE],
    }
    tasks = []
    for _ in range(16):
        first = {name: chance.choice(values) for name, values in choices.items()}
        changed = chance.choice(list(choices))
        made = admin.CreateTask(title="T", **first).task
        change = {changed: chance.choice(choices[changed])}
        tasks.insert(0, admin.UpdateTask(task_id=made.id, **change).task)

    for who, milestone, statuses in itertools.product(
        [None, *choices["assignee"]], [None, "", "v1", "*"], [[], choices["status"][:2]]
    ):
        filters = {"assignee": who, "milestone": milestone, "statuses": statuses}
        assert every(admin.ListTasks, "tasks", page_size=5, **filters) == [
            task
            for task in tasks
            if (who is None or task.assignee.id == who.get("id", ""))
            and milestone in (None, task.milestone.lower())
            and (not statuses or task.status in statuses)
        ], filters
    for actor in admin, scout:
        mine = [task for task in tasks if task.assignee.id == actor.id]
        assert mine
        assert list(actor.ListTasks(assigned_to_me=True).tasks) == mine
    with refused("INVALID_ARGUMENT", "only one"):
        admin.ListTasks(assigned_to_me=True, assignee={})


def test_an_agent_only_appends_and_a_person_edits_only_their_own(world):
    admin, scout = world.admin, world.agent("scout")
    admin.CreateTask(title="Ship")
    plan = scout.AddTaskComment(task_id="1", body="Plan", kind=pb.TASK_COMMENT_KIND_PLAN).comment
    remark = admin.AddTaskComment(task_id="1", body="Fien").comment

    for comment in plan, remark:
        with refused("PERMISSION_DENIED", "Append a correction"):
            scout.UpdateTaskComment(comment_id=comment.id, body="Rewritten")
    with refused("NOT_FOUND"):
        admin.UpdateTaskComment(comment_id=plan.id, body="Rewritten")
    fixed = admin.UpdateTaskComment(comment_id=remark.id, body="Fine").comment

    assert (plan.author_handle, plan.kind) == (scout.ref, pb.TASK_COMMENT_KIND_PLAN)
    assert (fixed.body, bool(fixed.edited_at_unix_ms)) == ("Fine", True)
    assert every(scout.ListTaskComments, "comments", task_id="1", page_size=1) == [plan, fixed]
    assert scout.GetTask(task_id="1").task.comment_count == 2


def test_long_texts_never_make_a_page_too_large_for_a_client(world):
    text = "x" * 256 * 1024
    for _ in range(17):
        world.admin.CreateTask(title="Long", description=text)
        world.admin.AddTaskComment(task_id="1", body=text)

    assert len(world.admin.ListTasks().tasks) == 17
    assert len(every(world.admin.ListTaskComments, "comments", task_id="1")) == 17


def test_every_member_hears_each_change_once_and_nothing_of_an_update_that_changes_nothing(world):
    scout = world.agent("scout")
    with closing(Subscriber(world.user())) as subscriber:
        scout.CreateTask(title="Ship")
        scout.UpdateTask(task_id="1", title="Ship")
        scout.UpdateTask(task_id="1", assignee={"handle": "scout"})
        comment = scout.AddTaskComment(task_id="1", body="Mine").comment

        changes = payloads(subscriber.drained(world.admin), "task_changed")

    assert [change.comment_id for change in changes] == ["", "", comment.id]
    assert changes[-1].task == scout.GetTask(task_id="1").task
