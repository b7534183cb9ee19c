"""Row-level security, read from the catalog and tried as the services' role."""

from typing import NamedTuple

import psycopg
import pytest
import sqlalchemy as sa

from tests.support.waiting import wait_until

# Everything else belongs to a workspace. Think twice before adding a table here.
GLOBAL_TABLES = {
    "access_versions",
    "alembic_version",
    "api_nodes",
    "grants",
    "identities",
    "invites",
    "keys",
    "memberships",
    "organization_members",
    "organizations",
    "reindexing",
    "revocations",
    "sign_in_codes",
    "workspaces",
}

TABLES = """
SELECT c.relname AS name,
       c.relrowsecurity AND c.relforcerowsecurity AS forced,
       (SELECT bool_and(has_table_privilege(c.oid, privilege))
        FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege) AS granted,
       has_table_privilege(c.oid, 'TRUNCATE') AS truncatable,
       ARRAY(SELECT concat_ws(' ', p.cmd, p.qual, p.with_check) FROM pg_policies p
             WHERE p.tablename = c.relname AND p.roles && ARRAY[current_user, 'public']::name[]
       ) AS policies,
       ARRAY(SELECT pg_get_indexdef(i.indexrelid) FROM pg_index i
             WHERE i.indrelid = c.oid AND i.indisunique
               AND NOT coalesce(t.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1]), false)
             UNION ALL
             SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k
             WHERE k.conrelid = c.oid AND k.contype = 'f'
               AND k.confrelid::regclass::text <> ALL (:global_tables)
               AND NOT coalesce(t.attnum = ANY (k.conkey), false)
       ) AS keys_without_tenant
FROM pg_class c
LEFT JOIN pg_attribute t ON t.attrelid = c.oid AND t.attname = 'tenant_id'
WHERE c.relnamespace = 'public'::regnamespace AND c.relkind IN ('r', 'p', 'm')
  AND c.relname <> ALL (:global_tables)
"""

ISOLATION = "ALL (NOT (tenant_id IS DISTINCT FROM ( SELECT current_tenant() AS current_tenant)))"


class Flaw(NamedTuple):
    table: str
    lacks: str


def tenant_tables(database):
    with database.transaction(None) as conn:
        return conn.execute(sa.text(TABLES), {"global_tables": list(GLOBAL_TABLES)}).all()


def flaws(database):
    return {
        Flaw(table.name, lacks)
        for table in tenant_tables(database)
        for lacks, present in {
            "forced row-level security": table.forced,
            "the isolation policy, and no other": table.policies == [ISOLATION],
            "exactly the usual grants": table.granted and not table.truncatable,
            "tenant_id in every key": not table.keys_without_tenant,
        }.items()
        if not present
    }


def test_every_table_is_confined_to_its_workspace_or_listed_as_global(store):
    assert "messages" in {table.name for table in tenant_tables(store)}
    assert flaws(store) == set()


def test_the_catalog_check_notices_careless_migrations(own_fleet):
    with own_fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql(
            """
            CREATE TABLE careless (id int PRIMARY KEY);
            ALTER TABLE topics NO FORCE ROW LEVEL SECURITY;
            CREATE POLICY open ON turns USING (true);
            CREATE UNIQUE INDEX ON channels (id) INCLUDE (tenant_id);
            ALTER TABLE steers ADD FOREIGN KEY (channel_id) REFERENCES channels (id);
            """
        )

    assert flaws(own_fleet.database) == {
        Flaw("careless", "forced row-level security"),
        Flaw("careless", "the isolation policy, and no other"),
        Flaw("careless", "exactly the usual grants"),
        Flaw("careless", "tenant_id in every key"),
        Flaw("topics", "forced row-level security"),
        Flaw("turns", "the isolation policy, and no other"),
        Flaw("channels", "tenant_id in every key"),
        Flaw("steers", "tenant_id in every key"),
    }


@pytest.fixture
def busy(world):
    """A workspace with rows in the tables of the tree, of channels and of delivery."""
    lead = world.agent("lead")
    coder = world.agent("coder", parent=lead)
    lead.post(world.tree_channel("team", lead, subscribe=[coder]), "@coder look")
    wait_until(lambda: coder.fetch(wait_ms=1000).deliveries)
    coder.BeginTurn()
    return world


def tables_with_rows(fleet, of, seen_from):
    tables = tenant_tables(fleet.database)
    with fleet.database.transaction(seen_from) as conn:
        return {
            table.name
            for table in tables
            if conn.scalar(
                sa.text(f"SELECT count(*) FROM {table.name} WHERE tenant_id = :id"), {"id": of}
            )
        }


def test_a_second_workspace_reads_no_row_of_the_first(fleet, busy):
    other = fleet.world()

    own = tables_with_rows(fleet, of=busy.id, seen_from=busy.id)

    assert {"accounts", "channels", "messages", "cursors", "steers", "turns"} <= own
    assert tables_with_rows(fleet, of=busy.id, seen_from=other.id) == set()
    assert tables_with_rows(fleet, of=busy.id, seen_from=None) == set()


def test_a_second_workspace_cannot_write_into_the_first(fleet, busy):
    other = fleet.world()
    other.channel("mine")

    def as_other(statement):
        with fleet.database.transaction(other.id) as conn:
            return conn.execute(sa.text(statement), {"first": busy.id}).rowcount

    assert as_other("UPDATE channels SET name = 'taken' WHERE tenant_id = :first") == 0
    assert as_other("DELETE FROM messages WHERE tenant_id = :first") == 0
    for statement in (
        "INSERT INTO channel_heads (tenant_id, channel_id) VALUES (:first, gen_random_uuid())",
        "UPDATE channels SET tenant_id = :first",
    ):
        with pytest.raises(sa.exc.ProgrammingError, match="row-level security") as caught:
            as_other(statement)
        assert isinstance(caught.value.orig, psycopg.errors.InsufficientPrivilege)
