"""Starting and stopping a worker costs the same however many came before it, in pages read."""

import pytest

from compass.v1 import comms_pb2, identity_pb2
from compass_core.ids import new_id
from compass_core.rules.paging import Paging
from compass_core.secrets import hash_secret
from compass_core.store.agents import allowances, retiring, spawning
from compass_core.store.base import access, keys
from compass_core.store.channels import channel_reads
from tests.contract.test_cost import FURNISH_CROWD, PAGES_READ, Workspace
from tests.support.comms import add_crowd

pytestmark = pytest.mark.slow

CROWD = 4_000

# Half the crowd goes on as the manager's spawned reports, and half has been retired. The
# home channels of both count as left behind.
SETTLE_CROWD = """
    UPDATE identities SET spawner_id = (SELECT id FROM accounts WHERE handle = 'boss'),
                          spawned_in = current_tenant()
    WHERE handle LIKE 'drone-live-%%';
    UPDATE channels SET purpose = 'retired' WHERE name LIKE 'drone-%%';
    UPDATE channel_members SET retired = true
    WHERE (SELECT purpose FROM channels WHERE id = channel_id) = 'retired';
    UPDATE accounts SET kind = 'retired', owner_id = NULL, handle = 'worker'
    WHERE handle LIKE 'drone-gone-%%';
    UPDATE identities SET kind = 'retired', owner_id = NULL, handle = 'worker'
    WHERE handle LIKE 'drone-gone-%%';
    INSERT INTO channels (id, name, purpose, anchor_id)
    SELECT gen_random_uuid(), 'inherited-' || n, 'ordinary', id
    FROM accounts, generate_series(1, 4000) n WHERE handle = 'boss'
"""


def caller_of(conn, secret):
    credential = access.Credential(hash_secret(secret), "")
    return access.authenticate(conn, [credential])[credential]


def pages_read(workspace, boss):
    limits, costs = workspace.limits, {}

    def measure(function, *args):
        with workspace.transaction() as conn:
            before = conn.exec_driver_sql(PAGES_READ).scalar()
            result = function(conn, *args)
            costs[function.__name__] = conn.exec_driver_sql(PAGES_READ).scalar() - before
        return result

    request = identity_pb2.SpawnAgentRequest(handle="worker")
    measure(caller_of, measure(spawning.spawn_agent, boss, request, limits).secret)
    with workspace.transaction() as conn:
        workspace.agent(conn, next(workspace.names), "worker")
        workspace.channel(
            conn,
            parent_agent_handle="worker",
            membership_mode=comms_pb2.CHANNEL_MEMBERSHIP_MODE_EXPLICIT,
        )
    measure(retiring.retire_agent, boss, "worker", limits)
    # The crowd's channels all sort after this.
    newest = Paging("channels", 5, "").token_after(new_id())
    measure(channel_reads.list_channels, workspace.admin, Paging("channels", 5, newest))
    return costs


@pytest.mark.parametrize("analysed", [False, True])
def test_cost_grows_with_neither_reports_nor_retired_agents(own_fleet, analysed):
    workspace = Workspace(own_fleet)
    admin = workspace.admin
    with workspace.transaction() as conn:
        request = identity_pb2.SetSpawnAllowanceRequest(agent_handle="boss", allowance=10)
        allowances.set_allowance(conn, admin, request, workspace.limits)
        boss = caller_of(conn, keys.mint(conn, workspace.boss.id, admin.id).secret)
    for _ in range(3):
        small = pages_read(workspace, boss)

    with workspace.transaction() as conn:
        add_crowd(conn, admin.id, boss.id, CROWD, "drone-live")
        add_crowd(conn, admin.id, None, CROWD, "drone-gone")
        conn.exec_driver_sql(FURNISH_CROWD)
        conn.exec_driver_sql(SETTLE_CROWD)
    with own_fleet.owner_engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        conn.exec_driver_sql("VACUUM channel_members")
        if analysed:
            conn.exec_driver_sql("ANALYZE")
    pages_read(workspace, boss)
    large = pages_read(workspace, boss)

    # Each index has gained a level or two.
    assert all(large[name] <= 2 * small[name] + 10 for name in small), (small, large)
