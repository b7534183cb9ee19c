"""Refusing to start on a Redis that can never serve Compass. One that is only down may yet."""

from typing import Any

import redis
from redis.connection import ConnectionInterface
from redis.exceptions import NoPermissionError

from compass_core.broker import redis_clients
from compass_core.broker.redis_keys import ROUTE_QUEUE, RedisKeys
from compass_core.errors import StartupError
from compass_core.settings import Settings

_CLUSTER = (
    "Redis is in cluster mode, which Compass does not support. Give COMPASS_REDIS_URL a Redis "
    "with cluster mode off."
)
_BY_MODE = {
    b"cluster": _CLUSTER,
    b"sentinel": "COMPASS_REDIS_URL leads to a Sentinel. Put that address in "
    "COMPASS_REDIS_SENTINELS, and the primary's name in the URL.",
}


def check_redis(settings: Settings) -> None:
    """Raise StartupError if Redis answers, and is of the wrong kind or allows too little."""
    keys = RedisKeys(settings.redis_prefix)
    with redis_clients.blocking_client(settings) as client:
        try:
            connection = client.connection_pool.get_connection()
            try:
                _check_mode(connection)
                _rehearse(connection, keys)
            finally:
                connection.disconnect()
        except NoPermissionError as error:
            raise StartupError(
                f"Redis: {str(error).rstrip('.')}. Give the user in COMPASS_REDIS_URL the rules "
                f"`~{keys.prefix}:* &{keys.prefix}:* +@all -@dangerous -@admin`."
            ) from None
        except redis.RedisError as error:
            # Redis gives these two no code of their own. They answer the SELECT of a connection.
            if "cluster mode" in str(error):
                raise StartupError(_CLUSTER) from None
            if "DB index" in str(error):
                raise StartupError(
                    "Redis has no such database. Change the number in COMPASS_REDIS_URL."
                ) from None


def _ask(connection: ConnectionInterface, *command: str) -> Any:
    connection.send_command(*command)  # type: ignore[no-untyped-call]
    return connection.read_response()


def _check_mode(connection: ConnectionInterface) -> None:
    # Unlike INFO, HELLO is open to every user.
    if refusal := _BY_MODE.get(_ask(connection, "HELLO", "3").get(b"mode")):
        raise StartupError(refusal)


def _rehearse(connection: ConnectionInterface, keys: RedisKeys) -> None:
    """Redis judges each command as it joins a transaction. This one is never run."""
    _ask(connection, "MULTI")
    for command in _commands(keys):
        try:
            _ask(connection, *command)
        except NoPermissionError:
            raise
        except redis.ResponseError as error:
            # Any other may pass: a replica is promoted, or memory is freed.
            if str(error).startswith("unknown command"):
                raise StartupError(
                    f"Redis has no {command[0]} command, which Compass needs. Enable it on that "
                    "server, or change COMPASS_REDIS_URL."
                ) from None


def _commands(keys: RedisKeys) -> list[tuple[str, ...]]:
    """One of each that Compass or Celery sends."""
    queue, mark = keys.queues + ROUTE_QUEUE, keys.route_requested("any", "any")
    tokens = keys.post_tokens("any")
    bindings = f"{keys.queues}_kombu.binding.{ROUTE_QUEUE}"
    topics = keys.workspace_topic("any"), keys.node_topic("any")
    return [
        ("PING",),
        ("EVAL", "", "2", queue, mark),
        ("SET", mark, ""),
        *((name, mark) for name in ("GET", "PTTL")),
        ("TIME",),
        *((name, tokens, "1") for name in ("HMGET", "PEXPIRE")),
        ("HSET", tokens, "at", "1"),
        ("DEL", mark, keys.never_set),
        *((name, queue) for name in ("EXISTS", "LLEN")),
        *((name, queue, "1") for name in ("LPUSH", "RPUSH", "BRPOP")),
        ("LTRIM", queue, "0", "-1"),
        ("SADD", bindings, ""),
        *(("PUBLISH", topic, "") for topic in topics),
        *((name, *topics) for name in ("SUBSCRIBE", "UNSUBSCRIBE")),
    ]
