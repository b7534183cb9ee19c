"""Names and words as the first release stored them."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from compass.v1 import comms_pb2 as pb
from compass.v1 import task_pb2
from compass_core.db.database import Database
from compass_core.ids import NO_ID, new_id
from compass_core.store.channels import channel_names
from compass_core.store.messages import posts, search
from compass_core.store.oversight import reindexing
from compass_core.store.tasks import task_search, tasks
from compass_sweeper.duties import Duties
from tests.store.workspace import LIMITS, Workspace
from tests.support.servers import settings_for

NFC, NFD = "caf\u00e9", "cafe\u0301"


@pytest.fixture
def settings(servers):
    return settings_for(servers.migrated_database())


@pytest.fixture
def database(settings):
    with closing(Database(settings)) as database:
        yield database


def sweep(settings, database):
    while Duties(settings, database, broker=None).reindex():
        pass


def as_released(workspace, channel_id, settings):
    workspace.post(channel_id, "in src/billing/invoice.py")
    workspace.run(
        tasks.create_task,
        workspace.admin,
        task_pb2.CreateTaskRequest(title="Rotate keys"),
        settings,
    )
    for statement in (
        "UPDATE messages SET words = to_tsvector('english', 'in src/billing/invoice.py')",
        "UPDATE channels SET folded_name = NULL",
        "DELETE FROM task_words",
    ):
        workspace.sql(f"{statement} RETURNING 1")


def found(workspace):
    request = pb.SearchMessagesRequest(query="invoice.py")
    return (
        len(workspace.run(search.search_messages, workspace.admin, request)),
        len(workspace.run(task_search.search_tasks, "key", 0)),
    )


def test_stored_history_is_indexed_in_batches_once_that_release_has_gone(
    settings, database, monkeypatch
):
    monkeypatch.setattr("compass_core.store.oversight.reindexing._MOST_ROWS", 3)
    workspaces = [Workspace(database), Workspace(database)]
    for each in workspaces:
        channel_id = each.channel("Releases")
        for _ in range(4):
            as_released(each, channel_id, settings)

    def old_node(until):
        with database.transaction(None) as conn:
            conn.execute(sa.text("DELETE FROM api_nodes"))
            conn.execute(sa.text(f"INSERT INTO api_nodes VALUES ('{new_id()}', '{until}')"))
        sweep(settings, database)

    old_node("infinity")
    assert list(map(found, workspaces)) == [(0, 0), (0, 0)]
    old_node("-infinity")
    assert list(map(found, workspaces)) == [(4, 4), (4, 4)]
    assert each.run(channel_names.find, each.admin, "releases") == channel_id

    # The fleet goes back to that release, and is upgraded again.
    old_node("infinity")
    as_released(each, channel_id, settings)
    old_node("-infinity")
    assert found(each) == (5, 5)


def test_stored_topics_that_look_alike_each_stay_reachable(settings, database):
    workspace = Workspace(database)
    channel_id = workspace.channel("log")
    ids = {name: new_id() for name in (NFD, NFC, "th\u0065\u0301")}
    for name, topic_id in ids.items():
        workspace.sql(
            "INSERT INTO topics (id, channel_id, name, folded_name, created_by) "
            "VALUES (:id, :channel_id, :name, :name, :by) RETURNING 1",
            id=topic_id,
            channel_id=channel_id,
            name=name,
            by=workspace.admin.id,
        )

    def topic_of(name):
        request = pb.PostMessageRequest(
            channel_id=channel_id, blocks=[{"text": "a"}], topic_name=name
        )
        return workspace.run(posts.post, workspace.admin, posts.draft(request, LIMITS)).topic_id

    assert {name: topic_of(name) for name in ids} == ids
    workspace.sql(f"UPDATE reindexing SET after_id = '{NO_ID}' RETURNING 1")
    sweep(settings, database)
    assert {name: topic_of(name) for name in ids} == ids
    assert topic_of("Th\u00e9") == ids["th\u0065\u0301"]


def test_the_walk_ends_although_new_messages_keep_coming(settings, database):
    workspace = Workspace(database)
    channel_id = workspace.channel("log")
    with database.transaction(None) as conn:
        assert reindexing.next_batch(conn) is None
    workspace.sql(
        f"UPDATE reindexing SET after_id = '{NO_ID}' WHERE source = 'messages' RETURNING 1"
    )
    workspace.post(channel_id, "old")

    with database.transaction(None) as conn:
        reindexing.finish(conn, reindexing.next_batch(conn))
        workspace.post(channel_id, "new")
        assert reindexing.next_batch(conn) is None
