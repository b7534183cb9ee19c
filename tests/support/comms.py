"""Helpers for the tests of CommsService and IdentityService."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import sqlalchemy as sa

from compass.v1 import comms_pb2

TREE = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
OWNER_ONLY = comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
MADE_UP_ID = str(uuid.uuid4())


def ids(*things):
    return {thing.id for thing in things}


def refusal(call, **fields):
    """The code and text with which a call is refused."""
    with pytest.raises(grpc.RpcError) as caught:
        call(**fields)
    return caught.value.code().name, caught.value.details()


def race(*calls):
    """Start the calls together. Each outcome is a response, or the name of a refusal's code."""
    start = threading.Barrier(len(calls))

    def outcome(call):
        start.wait()
        try:
            return call()
        except grpc.RpcError as error:
            return error.code().name

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


def refusals(outcomes):
    return [outcome for outcome in outcomes if isinstance(outcome, str)]


def pages(call, field, **fields):
    token, found = "", []
    while True:
        response = call(page_token=token, **fields)
        found.append(list(getattr(response, field)))
        if not (token := response.next_page_token):
            return found


def flat(nested):
    return [item for items in nested for item in items]


def sql(fleet, world, statement, **parameters):
    """Run a statement as the services would, inside the world's workspace."""
    with fleet.database.transaction(world.id) as conn:
        result = conn.execute(sa.text(statement), parameters)
        return result.all() if result.returns_rows else None


def coordination(manager):
    return manager.GetChannel(name=f"__coordination__/{manager.handle}-coordination").channel


def add_group(fleet, world, name, owner, *, shared):
    group_id = str(uuid.uuid4())
    sql(
        fleet,
        world,
        "INSERT INTO channel_groups (id, name, owner_id, is_shared)"
        " VALUES (:id, :name, :owner, :shared)",
        id=group_id,
        name=name,
        owner=owner.id,
        shared=shared,
    )
    return group_id


def add_crowd(conn, owner_id, parent_id, count, prefix="drone"):
    """Many agents at once, without keys or home channels. Returns their ids."""
    statement = """
        WITH made AS (
            INSERT INTO identities (id, kind, handle, display_name, owner_id)
            SELECT gen_random_uuid(), 'agent', :prefix || '-' || n, '', :owner
            FROM generate_series(1, :count) n
            RETURNING *
        )
        INSERT INTO accounts (id, kind, handle, owner_id, parent_id)
        SELECT id, kind, handle, owner_id, CAST(:parent AS uuid) FROM made
        RETURNING id
    """
    parameters = {"owner": owner_id, "parent": parent_id, "count": count, "prefix": prefix}
    return conn.scalars(sa.text(statement), parameters).all()


def recorded(fleet, world, kind, subject_id):
    """The detail of each such event, oldest first, whether or not it is numbered yet."""
    statement = """
        SELECT detail FROM (
            SELECT at, kind, subject_id, detail FROM pending_events
            UNION ALL SELECT at, kind, subject_id, detail FROM events
        ) e WHERE kind = :kind AND subject_id = :id ORDER BY at
    """
    return [row.detail for row in sql(fleet, world, statement, kind=kind, id=subject_id)]
