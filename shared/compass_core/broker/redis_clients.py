"""The three clients of Redis, which must agree on where it is and on whom to trust."""

from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from compass_core.broker.redis_keys import RedisKeys
from compass_core.settings import Settings

SOCKET_OPTIONS: dict[str, Any] = {
    "socket_timeout": 2,
    "socket_connect_timeout": 2,
    "socket_keepalive": True,
}
# After a failover an open connection stays with the old primary, which refuses writes. A retry
# connects anew, to wherever the address leads now.
_DEMOTED = (redis.ReadOnlyError,)


def blocking_client(settings: Settings) -> redis.Redis:
    if not settings.redis_sentinels:
        retry = Retry(NoBackoff(), 1, _DEMOTED)
        url = settings.redis_url.get_secret_value()
        return redis.Redis.from_url(url, retry=retry, **SOCKET_OPTIONS)
    sentinels = redis.Sentinel(settings.redis_sentinels, sentinel_kwargs=_of_sentinels(settings))
    client: redis.Redis = sentinels.master_for(
        _primary_name(settings), **_of_primary(settings), **SOCKET_OPTIONS
    )
    return client


def asyncio_client(settings: Settings) -> redis.asyncio.Redis:
    """Each call needs a deadline of its own."""
    options: dict[str, Any] = {
        "protocol": 2,
        "max_connections": 1_000,
        "socket_keepalive": True,
        # With a timeout, redis-py sends through asyncio.wait_for, which on Python 3.11 can
        # swallow a cancellation.
        "socket_timeout": None,
    }
    if not settings.redis_sentinels:
        retry = AsyncRetry(NoBackoff(), 1, _DEMOTED)
        url = settings.redis_url.get_secret_value()
        return redis.asyncio.Redis.from_url(url, retry=retry, **options)
    # Short, so that a silent Sentinel leaves the caller time to ask the next.
    asking = _of_sentinels(settings) | {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}
    sentinels = redis.asyncio.Sentinel(settings.redis_sentinels, sentinel_kwargs=asking)
    client: redis.asyncio.Redis = sentinels.master_for(
        _primary_name(settings), **_of_primary(settings), **options
    )
    return client


def primary_check(keys: RedisKeys) -> tuple[str, str]:
    """A write to send ahead of reads and publishes, which a replica would not refuse."""
    return "DEL", keys.never_set


def celery_options(settings: Settings, **transport_options: Any) -> dict[str, Any]:
    # Without the query, whose TLS options would replace those given below.
    url = urlsplit(settings.redis_url.get_secret_value())._replace(query="")
    urls = [url.geturl()]
    if settings.redis_sentinels:
        login = "".join(url.netloc.rpartition("@")[:2])
        urls = [f"sentinel://{login}{address}{url.path}" for address in settings.redis_sentinels]
        transport_options["master_name"] = _primary_name(settings)
        transport_options["sentinel_kwargs"] = _of_sentinels(settings)
        # How often a worker checks that the primary that it waits on has not gone silent.
        transport_options["health_check_interval"] = 3
    return {
        "broker_url": urls,
        # Left to itself, Celery accepts any certificate.
        "broker_use_ssl": _tls(settings),
        "broker_transport_options": SOCKET_OPTIONS | transport_options,
    }


def _url_options(settings: Settings) -> dict[str, Any]:
    return dict(parse_url(settings.redis_url.get_secret_value()))  # type: ignore[no-untyped-call]


def _tls(settings: Settings) -> dict[str, Any]:
    if urlsplit(settings.redis_url.get_secret_value()).scheme != "rediss":
        return {}
    given = {key: value for key, value in _url_options(settings).items() if key.startswith("ssl_")}
    return {"ssl_cert_reqs": "required", **given}


def _primary_name(settings: Settings) -> str:
    # Not `hostname`, which is lower-cased.
    netloc = urlsplit(settings.redis_url.get_secret_value()).netloc
    return netloc.rpartition("@")[2].partition(":")[0]


def _of_primary(settings: Settings) -> dict[str, Any]:
    given, tls = _url_options(settings), _tls(settings)
    login = {key: value for key, value in given.items() if key in ("username", "password", "db")}
    return {**login, "ssl": bool(tls), **tls}


def _of_sentinels(settings: Settings) -> dict[str, Any]:
    password, tls = settings.redis_sentinel_password, _tls(settings)
    login = {"password": password.get_secret_value()} if password else {}
    return {**login, "ssl": bool(tls), **tls, **SOCKET_OPTIONS}
