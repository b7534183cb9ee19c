"""A route task that was queued ahead of its post waits for it, and neither holds the other up."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
import sqlalchemy as sa

from compass.v1 import comms_pb2
from compass_core.routing import Router
from compass_core.store.messages import posts
from compass_core.store.routing import batches
from tests.store.workspace import LIMITS, Workspace
from tests.support.waiting import wait_until

WAITING = """
SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@pytest.fixture
def workspace(own_fleet):
    workspace = Workspace(own_fleet.database)
    workspace.channel_id = workspace.channel("all")
    workspace.post(workspace.channel_id, "opens the topic")
    workspace.route(workspace.channel_id)
    return workspace


@pytest.fixture
def route(workspace, database, broker):
    return lambda: Router(database, broker, 100).route(
        workspace.id, workspace.channel_id, wait=True
    )


@contextmanager
def storing(workspace):
    """An expected post, which commits at the end."""
    request = comms_pb2.PostMessageRequest(channel_id=workspace.channel_id, blocks=[{"text": "a"}])
    draft = replace(posts.draft(request, LIMITS), is_expected=True)
    with workspace.database.transaction(workspace.id) as conn:
        yield posts.post(conn, workspace.admin, draft)


def test_a_task_that_comes_first_routes_the_post_once_it_commits(own_fleet, workspace, route):
    with own_fleet.owner_engine.begin() as conn:  # Long enough to be seen.
        conn.execute(sa.text("ALTER FUNCTION await_post SET lock_timeout = '20s'"))

    with ThreadPoolExecutor() as pool:
        with storing(workspace):
            routing_it = pool.submit(route)
            wait_until(lambda: workspace.sql(WAITING))

        assert routing_it.result() == (1, False)


def test_a_task_gives_up_on_a_post_that_is_stuck(workspace, route):
    with storing(workspace):
        assert route() == (0, False)

    assert route() == (1, False)


def test_a_post_does_not_wait_for_a_task(workspace):
    with workspace.database.transaction(workspace.id) as conn:
        batches.await_post(conn, workspace.channel_id)

        with storing(workspace) as message:
            pass

    assert [each.message_id for each in workspace.route(workspace.channel_id).messages] == [
        message.id
    ]
