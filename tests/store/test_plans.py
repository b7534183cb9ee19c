"""Plans are made once and kept, so one that is made on small tables must suit large ones too."""

import json
import re
from pathlib import Path

import pytest
import sqlalchemy as sa

import compass_core.store
from compass_core.db.queries import load_queries
from compass_core.store.messages import posts
from compass_core.store.turns.turns import Step
from tests.store.workspace import Workspace

_INDEX_COLUMNS = """
    SELECT i.indexrelid::regclass::text, array_agg(a.attname::text ORDER BY n)
    FROM pg_index i, generate_series(0, i.indnkeyatts - 1) n, pg_attribute a
    WHERE a.attrelid = i.indrelid AND a.attnum = i.indkey[n]
    GROUP BY 1
"""
# They read one row for each API node.
_SCANS_ON_PURPOSE = {"ServingSince", "PruneNodes"}


def statements():
    for file in Path(compass_core.store.__file__).parent.rglob("*.sql"):
        if file.with_suffix(".py").exists():
            for name, query in load_queries(str(file)).items():
                if name not in _SCANS_ON_PURPOSE:
                    yield name, _numbered(query.sql)
    for finishes, query in posts._POST.items():
        yield f"PostMessages, given {finishes}", _numbered(query.sql)


def _numbered(sql):
    numbers = {}
    return re.sub(
        r"%\((\w+)\)s", lambda match: f"${numbers.setdefault(match[1], len(numbers) + 1)}", sql
    ).replace("%%", "%")


def full_scans(plan, columns):
    if plan["Node Type"] == "Seq Scan":
        yield plan["Relation Name"]
    if index := plan.get("Index Name"):
        first, *others = columns[index]
        is_probed = re.search(rf'\("?{first}"? [=<>]', plan.get("Index Cond", ""))
        # Row-level security turns a condition that might leak into a filter, without a word.
        is_filtered = any(re.search(rf'\("?{each}"? = ', plan.get("Filter", "")) for each in others)
        if is_filtered or not is_probed:
            yield index
    for child in plan.get("Plans", []):
        yield from full_scans(child, columns)


def fill(database):
    workspace = Workspace(database)
    agent_ids = [workspace.agent("top").id, workspace.agent("under", "top").id]
    channel_id = workspace.channel("all", "top")
    workspace.update(channel_id, subscribe_handles=["top", "under"])
    message_id = workspace.post(channel_id, "@under")
    workspace.route(channel_id)
    for step in Step.BEGIN, Step.FAIL:
        workspace.operate(step, agent_ids[0], agent_ids[0], [message_id] * (step is Step.BEGIN))


@pytest.mark.parametrize("state", ["never analysed", "analysed while small"])
def test_every_statement_probes_its_indexes_by_their_first_column(own_fleet, state):
    if state == "analysed while small":
        fill(own_fleet.database)
    with own_fleet.owner_engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        columns = dict(conn.execute(sa.text(_INDEX_COLUMNS)).all())
        if state != "never analysed":
            conn.exec_driver_sql("VACUUM ANALYZE")

    found = {}
    with own_fleet.database.transaction(None) as conn:
        raw = conn.connection.driver_connection.pgconn
        for name, sql in statements():
            result = raw.exec_(f"EXPLAIN (GENERIC_PLAN, FORMAT JSON) {sql}".encode())
            assert result.ntuples, f"{name}: {result.error_message}"
            if scans := set(full_scans(json.loads(result.get_value(0, 0))[0]["Plan"], columns)):
                found[name] = scans

    assert not found, "\n".join(f"{name} reads all of {scans}" for name, scans in found.items())


@pytest.mark.parametrize("any_finishes", [False, True])
def test_only_posts_that_finish_a_message_have_that_in_their_plan(store, any_finishes):
    explaining = f"EXPLAIN (GENERIC_PLAN, FORMAT JSON) {_numbered(posts._POST[any_finishes].sql)}"

    with store.transaction(None) as conn:
        result = conn.connection.driver_connection.pgconn.exec_(explaining.encode())

    assert (b'"Relation Name": "jobs"' in result.get_value(0, 0)) == any_finishes
