"""Whether reads slow down as history grows tenfold: search, a page of history and a replay."""

import random
import statistics
import time
import uuid
from collections.abc import Callable, Sized
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from pydantic import SecretStr
from sqlalchemy import Connection

from compass.v1 import comms_pb2 as pb
from compass_cli.stack.child import start_together, stop_together
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_core import schema
from compass_core.caller import Caller
from compass_core.database import Database
from compass_core.mail.offers import Budget
from compass_core.secrets import hash_secret
from compass_core.settings import MIB, Limits, Settings
from compass_core.store import access, agents, fetch, keys, messages, search, topics, workspaces

_SMALL = 100_000
_GROWTH = 10
_MOST_RATIO = 3
_REPEATS = 41
_RARE_WORD = "quokka"
_RARE_MATCHES = 10
_PAGE = 50
_OWED = 100
_TEXTS = 2_000

# Text 0 holds the rare word. Ids ascend, as real ones do.
_LOAD = """
    WITH texts AS MATERIALIZED (
        SELECT ordinal - 1 AS number, body, to_tsvector('english', text) AS words
        FROM unnest(%(bodies)s::bytea[], %(texts)s::text[])
             WITH ORDINALITY AS t (body, text, ordinal)
    )
    INSERT INTO messages (id, channel_id, topic_id, author_id, body, words)
    SELECT lpad(to_hex(n), 32, '0')::uuid, %(channel)s, (SELECT id FROM topics), %(author)s,
           body, words
    FROM generate_series(%(first)s::integer, %(last)s::integer) n
    JOIN texts ON number = CASE WHEN n = ANY (%(rare)s) THEN 0 ELSE 1 + n %% %(common)s END
    ORDER BY n
"""
_ROUTE = """
    WITH advanced AS (UPDATE channel_heads SET head = %(last)s WHERE channel_id = %(channel)s),
    acked AS (UPDATE cursors SET settled = int8multirange(int8range(0, %(last)s - %(owed)s + 1)))
    INSERT INTO channel_log (channel_id, position, message_id)
    SELECT %(channel)s, n, lpad(to_hex(n), 32, '0')::uuid
    FROM generate_series(%(first)s::integer, %(last)s::integer) n
"""
# Checking these row by row would take most of the load's time, and no read uses them.
_DROP_FOREIGN_KEYS = """
    ALTER TABLE messages DROP CONSTRAINT messages_topic_id_tenant_id_fkey,
                         DROP CONSTRAINT messages_author_id_tenant_id_fkey
"""


class _Cast(NamedTuple):
    person: Caller
    agent: Caller
    channel_id: str


def run(folder: Path, small: int = _SMALL) -> list[dict[str, Any]]:
    """For each read, its median time among ten times `small` messages over that among `small`."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        reaper = stack.enter_context(closing(Reaper()))
        postgres = Postgres(folder / "postgres", new_passwords(), folder, reaper, durable=False)
        stack.callback(stop_together, [postgres])
        start_together([postgres])
        urls = postgres.ensure_database("history")
        settings = Settings(
            database_url=SecretStr(urls.service), migration_database_url=SecretStr(urls.owner)
        )
        schema.migrate(settings)
        database = stack.enter_context(closing(Database(settings)))
        cast = _make_cast(database)
        owner = stack.enter_context(psycopg.connect(urls.owner, autocommit=True))
        owner.execute(_DROP_FOREIGN_KEYS)
        rare = [small * part // _RARE_MATCHES for part in range(1, _RARE_MATCHES + 1)]
        seconds = []
        for first, last in (1, small), (small + 1, small * _GROWTH):
            _load(owner, cast, first, last, rare)
            seconds.append(_time_reads(database, cast, last))
    before, after = seconds
    ratios = {name: round(after[name] / before[name], 2) for name in before}
    return [
        {
            "name": f"{name}: time among {small * _GROWTH:,} messages over that among {small:,}",
            "value": ratio,
            "target": _MOST_RATIO,
            "met": ratio <= _MOST_RATIO,
        }
        for name, ratio in ratios.items()
    ]


def _make_cast(database: Database) -> _Cast:
    """A person, and an agent whose home channel will hold the history."""
    with database.transaction(None) as conn:
        person = _caller(conn, workspaces.bootstrap(conn, "history", "writer"))
    with database.transaction(person.workspace_id) as conn:
        account = agents.create_agent(
            conn, person, pb.CreateAgentRequest(handle="reader"), Limits()
        )
        agent = _caller(conn, keys.create_key(conn, person, "reader", 0).secret)
        topics.open_topic(conn, person, account.agent.home_channel_id, "general", create=True)
    return _Cast(person, agent, account.agent.home_channel_id)


def _caller(conn: Connection, key: str) -> Caller:
    credential = access.Credential(hash_secret(key), "")
    return access.authenticate(conn, [credential])[credential]


def _load(
    owner: psycopg.Connection[Any], cast: _Cast, first: int, last: int, rare: list[int]
) -> None:
    """Append routed messages, of which the agent is owed the latest."""
    chance = random.Random(0)
    texts = [f"a {_RARE_WORD} was seen"] + [
        " ".join(f"word{int(chance.paretovariate(0.4))}" for _ in range(8)) for _ in range(_TEXTS)
    ]
    parameters = {
        "texts": texts,
        "bodies": [
            pb.Message(blocks=[pb.MessageBlock(text=text)]).SerializeToString() for text in texts
        ],
        "common": _TEXTS,
        "rare": rare,
        "first": first,
        "last": last,
        "owed": _OWED,
        "channel": cast.channel_id,
        "author": cast.person.id,
    }
    owner.execute(
        "SELECT set_config('compass.tenant_id', %s, false), set_config('work_mem', '256MB', false),"
        " set_config('maintenance_work_mem', '256MB', false), set_config('jit', 'off', false)",
        [cast.person.workspace_id],
    )
    # Building the word index afresh is far quicker than adding to it.
    ((create_index,),) = owner.execute("SELECT pg_get_indexdef('messages_by_word'::regclass)")
    owner.execute("DROP INDEX messages_by_word")
    owner.execute(_LOAD, parameters)
    owner.execute(_ROUTE, parameters)
    owner.execute(create_index)
    owner.execute("VACUUM ANALYZE")


def _time_reads(database: Database, cast: _Cast, size: int) -> dict[str, float]:
    def median_seconds(read: Callable[[Connection], Sized], expected: int) -> float:
        seconds = []
        for _ in range(_REPEATS):
            began = time.perf_counter()
            with database.transaction(cast.agent.workspace_id) as conn:
                found = len(read(conn))
            seconds.append(time.perf_counter() - began)
            if found != expected:
                raise RuntimeError(f"A read returned {found} messages instead of {expected}.")
        return statistics.median(seconds)

    rare = pb.SearchMessagesRequest(query=_RARE_WORD)
    page = pb.ListMessagesRequest(
        channel_id=cast.channel_id, limit=_PAGE, before_message_id=str(uuid.UUID(int=size // 2))
    )
    budget = Budget(_OWED, MIB)
    return {
        "Search for a rare word": median_seconds(
            lambda conn: search.search_messages(conn, cast.agent, rare), _RARE_MATCHES
        ),
        "A page of history": median_seconds(
            lambda conn: messages.list_messages(conn, cast.agent, page), _PAGE
        ),
        f"A replay of {_OWED} messages": median_seconds(
            lambda conn: fetch.fetch(conn, cast.agent, budget, False).offer.delivers.out, _OWED
        ),
    }
