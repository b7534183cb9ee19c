from contextlib import closing

import pytest
import sqlalchemy as sa

from compass.v1 import comms_pb2 as pb
from compass_core.store.messages import search
from tests.store.workspace import Workspace
from tests.support.comms import MADE_UP_ID, sql
from tests.support.errors import refused
from tests.support.subscriber import Subscriber

_READS = """
    SELECT pg_stat_get_xact_numscans('messages_by_word'::regclass),
           pg_stat_get_xact_tuples_returned('messages'::regclass)
               + sum(pg_stat_get_xact_tuples_returned(indexrelid))
    FROM pg_index WHERE indrelid = 'messages'::regclass
"""


def found(actor, query, **fields):
    return [m.blocks[0].text for m in actor.SearchMessages(query=query, **fields).messages]


def test_queries_stem_quote_combine_and_exclude(team):
    best, blue, green = "deploy, deploy, deploy", "deploying blue <widgets>", "widget turned blue"
    for text in best, blue, green:
        team.lead.post(team.room, text)

    assert found(team.worker, "Deployed") == [best, blue]
    assert found(team.worker, "deploy", limit=1) == [best]
    assert found(team.worker, '"blue widget"') == [blue]
    assert set(found(team.worker, "turn OR deploy")) == {best, blue, green}
    assert found(team.worker, "blue -deploy") == found(team.worker, "-deploy") == [green]
    for odd in "the", "-" * 500, "- " * 400, "-(" * 400, "' & | ! :* \\", '"':
        assert found(team.worker, odd) == []
    for bad in " ", "a\0", "a" * 1_001:
        with refused("INVALID_ARGUMENT"):
            found(team.worker, bad)


def test_search_covers_only_where_the_caller_participates(fleet, world, team):
    hall = world.channel("hall", [team.worker, team.loner])
    team.worker.post(team.room, "secret tree")
    team.worker.post(hall, "secret hall")

    assert found(team.worker, "secret") == ["secret hall", "secret tree"]
    assert found(team.worker, "secret", channel_id=team.room.id) == ["secret tree"]
    assert found(team.loner, "secret") == ["secret hall"]
    for channel_id in team.room.id, MADE_UP_ID:
        assert found(team.loner, "secret", channel_id=channel_id) == []
    privileged = "SELECT matching_messages('secret', ARRAY[CAST(:id AS uuid)], 9)"
    assert len(sql(fleet, world, privileged, id=hall.id)) == 1
    assert sql(fleet, fleet.world(), privileged, id=hall.id) == []


def test_a_snapshot_bounds_a_search(team):
    team.lead.post(team.room, "early bird")
    with closing(Subscriber(team.lead)) as events:
        team.lead.post(team.room, "late bird")
        events.drained(team.admin)

    assert found(team.lead, "bird", snapshot_seq=events.first.snapshot_seq) == ["early bird"]


def test_pages_of_large_messages_fit_a_default_client(team):
    text = "bulky" + " " * 250_000
    posted = [team.lead.post(team.room, text).id for _ in range(18)]

    first = team.lead.ListMessages(channel_id=team.room.id).messages
    rest = team.lead.ListMessages(channel_id=team.room.id, before_message_id=first[-1].id).messages

    assert [message.id for message in (*first, *rest)] == posted[::-1]
    assert len(found(team.lead, "bulky")) == len(first)


def test_the_largest_message_of_distinct_words_is_stored_and_found(team):
    text = " ".join(f"w{n}-x{n}" for n in range(18_000))
    team.lead.post(team.room, text)
    assert found(team.lead, "x17") == [text]


@pytest.fixture(scope="module")
def long_history(store):
    workspace = Workspace(store)
    channel_id = workspace.channel("log")
    workspace.post(channel_id, "quokka")
    workspace.sql(
        """
        INSERT INTO messages (id, channel_id, topic_id, author_id, body, words)
        SELECT gen_random_uuid(), channel_id, topic_id, author_id, '', 'common'
        FROM (SELECT * FROM messages OFFSET 0) m, generate_series(1, 10000) RETURNING true
        """
    )
    return workspace


@pytest.mark.parametrize(
    ("query", "matches", "uses_index"),
    [("quokka", 1, True), ("common", 50, False), ("-common", 0, False)],
)
def test_a_search_reads_a_bounded_part_of_history(long_history, query, matches, uses_index):
    def measure(conn):
        before = conn.execute(sa.text(_READS)).one()
        request = pb.SearchMessagesRequest(query=query)
        assert len(search.search_messages(conn, long_history.admin, request)) == matches
        return [
            now - then
            for now, then in zip(conn.execute(sa.text(_READS)).one(), before, strict=True)
        ]

    index_scans, rows = long_history.run(measure)

    assert bool(index_scans) == uses_index
    assert rows < 5_000


def test_a_post_and_an_edit_are_found_by_the_parts_of_their_words(team):
    message = team.admin.post(team.room, "src/billing/invoice.py")
    assert found(team.lead, "invoice.py") == ["src/billing/invoice.py"]

    team.admin.UpdateMessage(message_id=message.id, blocks=[{"text": "明天部署数据库迁移"}])

    assert (found(team.lead, "invoice.py"), found(team.lead, "数据库")) == (
        [],
        ["明天部署数据库迁移"],
    )
