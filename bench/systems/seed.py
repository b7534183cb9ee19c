"""Fills a fleet's database with agents and history, far faster than its API would."""

import random
import secrets
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import psycopg
from pydantic import SecretStr

from compass.v1 import comms_pb2 as pb
from compass_cli.stack import LocalFleet
from compass_core.db.database import Database
from compass_core.db.queries import id_array, load_queries
from compass_core.ids import new_id
from compass_core.rules.search_words import indexed_text
from compass_core.secrets import KEY_PREFIX, hash_secret, new_secret
from compass_core.settings import Settings
from compass_core.store.base import access
from compass_core.store.identity import workspaces

# Each finds the rare text alone, although the other texts share most of their parts.
RARE_QUERIES = {
    "a rare word": "quokka",
    "a path": "src/ledger.py",
    "a Chinese word": "部署数据库",
    "a phrase of common words": '"to be or not"',
}

_SQL = load_queries(__file__)
_BRANCHING = 8
_TEXTS = 2_000


@dataclass(frozen=True)
class Workspace:
    id: str
    admin_id: str
    admin_key: str = field(repr=False)
    owner_url: str = field(repr=False)

    def connect(self) -> psycopg.Connection[Any]:
        owner = psycopg.connect(self.owner_url, autocommit=True)
        owner.execute(_SQL["Enter"].sql, {"workspace": self.id})
        return owner


def new_workspace(service_url: str, owner_url: str) -> Workspace:
    name = f"bench-{secrets.token_hex(4)}"
    settings = Settings(database_url=SecretStr(service_url))
    with closing(Database(settings)) as database, database.transaction(None) as conn:
        key = workspaces.bootstrap(conn, name, name)
        credential = access.Credential(hash_secret(key), "")
        admin = access.authenticate(conn, [credential])[credential]
    return Workspace(admin.workspace_id, admin.id, key, owner_url)


def workspace_in(fleet: LocalFleet) -> Workspace:
    return new_workspace(fleet.env["COMPASS_DATABASE_URL"], fleet.owner_url)


def add_tree(workspace: Workspace, name: str, agents: int) -> dict[str, str]:
    """Agents with home channels, eight under each. Returns their keys by handle, root first."""
    ids = [new_id() for _ in range(agents)]
    keys = {f"{name}-{number}": new_secret(KEY_PREFIX) for number in range(agents)}
    parents = [ids[(number - 1) // _BRANCHING] if number else "NULL" for number in range(agents)]
    with workspace.connect() as owner:
        owner.execute(
            _SQL["AddAgents"].sql,
            {
                "owner_id": workspace.admin_id,
                "ids": id_array(ids),
                "parent_ids": id_array(parents),
                "home_ids": id_array(new_id() for _ in ids),
                "handles": list(keys),
                "hashes": list(map(hash_secret, keys.values())),
            },
        )
    return keys


def add_history(
    workspace: Workspace, channel_id: str, messages: int, owed: int = 0, rare_matches: int = 0
) -> None:
    """Append routed messages to a channel. Its agents are owed the last `owed`."""
    chance = random.Random(0)
    texts = [" ".join(RARE_QUERIES.values())] + [
        " ".join(f"word{int(chance.paretovariate(0.4))}" for _ in range(8)) + " src/x.py to be 部署"
        for _ in range(_TEXTS)
    ]
    bodies = [pb.Message(blocks=[pb.MessageBlock(text=text)]).SerializeToString() for text in texts]
    with workspace.connect() as owner:
        place = {"channel": channel_id, "author": workspace.admin_id}
        ((head,),) = owner.execute(_SQL["OpenTopic"].sql, place)
        rare = [head + messages * part // rare_matches for part in range(1, rare_matches + 1)]
        parameters = {
            "texts": list(map(indexed_text, texts)),
            "bodies": bodies,
            "common": _TEXTS,
            "rare": rare,
            "first": head + 1,
            "last": head + messages,
            "owed": owed,
            **place,
        }
        # Making indexes and foreign keys afresh is far quicker than keeping them up row by row.
        rebuilds = owner.execute(_SQL["Rebuilds"].sql, {}).fetchall()
        with owner.transaction():
            for drop, _ in rebuilds:
                owner.execute(drop)
            owner.execute(_SQL["AddMessages"].sql, parameters)
            owner.execute(_SQL["RouteMessages"].sql, parameters)
            for _, create in rebuilds:
                owner.execute(create)
        # Or autovacuum would do it during the measurement.
        owner.execute("VACUUM ANALYZE messages, channel_log")


def add_waiting_posts(workspace: Workspace, count: int) -> None:
    """None is due within a day."""
    with workspace.connect() as owner:
        owner.execute(_SQL["AddWaitingPosts"].sql, {"author": workspace.admin_id, "count": count})
