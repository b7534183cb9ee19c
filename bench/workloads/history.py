"""Whether reads slow down as history grows tenfold: search, a page of history and a replay."""

import statistics
import time
import uuid
from collections.abc import Callable, Sized
from contextlib import ExitStack, closing

from pydantic import SecretStr
from sqlalchemy import Connection

from bench.report import Figures, Target
from bench.stage import Stage
from bench.systems import seed
from compass.v1 import comms_pb2 as pb
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_core.caller import Caller
from compass_core.db import schema
from compass_core.db.database import Database
from compass_core.mail.offers import Budget
from compass_core.secrets import hash_secret
from compass_core.settings import MIB, Settings
from compass_core.store.base import access, accounts
from compass_core.store.delivery import fetch
from compass_core.store.messages import messages, search

_SMALL, _LARGE = 100_000, 1_000_000
_REPEATS = 41
_RARE_MATCHES = 10
_PAGE = 50
_OWED = 100


async def run(stage: Stage) -> list[Target]:
    with ExitStack() as stack:
        folder = stage.new_folder()
        postgres = Postgres(folder / "data", new_passwords(), folder, stage.reaper, durable=False)
        stack.callback(postgres.stop)
        postgres.start()
        urls = postgres.ensure_database("history")
        settings = Settings(
            database_url=SecretStr(urls.service), migration_database_url=SecretStr(urls.owner)
        )
        schema.migrate(settings)
        database = stack.enter_context(closing(Database(settings)))
        workspace = seed.new_workspace(urls.service, urls.owner)
        (key,) = seed.add_tree(workspace, "reader", 1).values()
        with database.transaction(workspace.id) as conn:
            credential = access.Credential(hash_secret(key), "")
            agent = access.authenticate(conn, [credential])[credential]
            home_id = accounts.load(conn, agent.id).agent.home_channel_id
        seed.add_history(workspace, home_id, _SMALL, _OWED, _RARE_MATCHES)
        before = _time_reads(database, agent, home_id, _SMALL)
        seed.add_history(workspace, home_id, _LARGE - _SMALL, _OWED)
        after = _time_reads(database, agent, home_id, _LARGE)
    targets = []
    for name in before:
        by_size = {f"Compass, {_SMALL:,} messages": before, f"Compass, {_LARGE:,} messages": after}
        milliseconds = {size: 1000 * seconds[name] for size, seconds in by_size.items()}
        stage.record(Figures(name, "ms", milliseconds))
        ratio = after[name] / before[name]
        targets.append(Target(f"{name}: among {_LARGE:,} messages / {_SMALL:,}", ratio, 3))
    return targets


def _time_reads(database: Database, agent: Caller, channel_id: str, size: int) -> dict[str, float]:
    def median_seconds(read: Callable[[Connection], Sized], expected: int) -> float:
        seconds = []
        for _ in range(_REPEATS):
            began = time.perf_counter()
            with database.transaction(agent.workspace_id) as conn:
                found = len(read(conn))
            seconds.append(time.perf_counter() - began)
            if found != expected:
                raise RuntimeError(f"A read returned {found} messages instead of {expected}.")
        return statistics.median(seconds)

    def searching(query: str) -> Callable[[Connection], Sized]:
        request = pb.SearchMessagesRequest(query=query)
        return lambda conn: search.search_messages(conn, agent, request)

    page = pb.ListMessagesRequest(
        channel_id=channel_id, limit=_PAGE, before_message_id=str(uuid.UUID(int=size // 2))
    )

    def replay(conn: Connection) -> Sized:
        (fetched,) = fetch.fetch(conn, [fetch.Request(agent, Budget(_OWED, MIB), False)])
        assert fetched is not None
        return fetched.offer.delivers.out

    return {
        f"Search for {what}": median_seconds(searching(query), _RARE_MATCHES)
        for what, query in seed.RARE_QUERIES.items()
    } | {
        "A page of history": median_seconds(
            lambda conn: messages.list_messages(conn, agent, page), _PAGE
        ),
        f"A replay of {_OWED} messages": median_seconds(replay, _OWED),
    }
