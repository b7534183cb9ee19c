"""Finds the caller behind a key."""

import asyncio
import re
import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import grpc
from cachetools import TTLCache

from compass_api.batching.batcher import Batcher
from compass_api.edge.permissions import AGENTS_OFF
from compass_core.caller import Caller, Level
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.errors import Unauthenticated
from compass_core.secrets import hash_secret
from compass_core.settings import Settings
from compass_core.store.base.access import Credential, authenticate
from compass_core.store.base.keys import mark_used

BAD_KEY = "The key is wrong, expired or revoked, or its agent is suspended. Use another key."

# A node writes a key's last use no more often than this.
_LAST_USE_SECONDS = 60
MOST_KEYS_AT_ONCE = 500
_SLUG = re.compile(r"[a-z0-9._-]{0,256}")


def make_credential(key: str, workspace: str) -> Credential:
    slug = workspace.strip().lower()
    return Credential(hash_secret(key), slug if _SLUG.fullmatch(slug) else "?")


def call_metadata(context: grpc.aio.ServicerContext[Any, Any]) -> tuple[str | None, str]:
    """The key of a call, if it has one, and the workspace that it names."""
    key, workspace = None, ""
    for name, value in context.invocation_metadata() or ():
        if name == "authorization":
            scheme, _, token = str(value).strip().partition(" ")
            key = token if scheme.lower() == "bearer" else ""
        elif name == "compass-workspace":
            workspace = str(value)
    return key, workspace


def credential_of(context: grpc.aio.ServicerContext[Any, Any]) -> Credential | None:
    key, workspace = call_metadata(context)
    return None if key is None else make_credential(key, workspace)


class Authenticator:
    def __init__(self, database: AsyncDatabase, settings: Settings) -> None:
        self._database = database.at(Priority.VITAL)
        self._agents_enabled = settings.agents_enabled
        self._timings = settings.timings
        self._marked_used: TTLCache[str, bool] = TTLCache(1_000_000, _LAST_USE_SECONDS)
        self._lookups = Batcher(self._look_up, most=MOST_KEYS_AT_ONCE, most_rest=0.05)
        self._trusted: TTLCache[Credential, tuple[Caller, float]] = TTLCache(
            100_000, self._timings.key_trust
        )
        self._to_renew: set[Credential] = set()
        self._renewals = Batcher(self._renew, most=100_000)

    async def cached(self, credential: Credential | None) -> Caller:
        if not credential or credential.key_hash == _NO_KEY:
            raise Unauthenticated("No key was sent. Send `authorization: Bearer <key>`.")
        caller, until = self._trusted.get(credential, (None, 0.0))
        if caller is not None and (left := until - time.monotonic()) > 0:
            if left < self._timings.key_renewal and credential not in self._to_renew:
                self._to_renew.add(credential)
                self._renewals.submit(None, credential)
            return caller
        (caller,) = await self._check_and_trust([credential], credential)
        if caller is None:
            raise Unauthenticated(BAD_KEY if self._agents_enabled else f"{BAD_KEY} {AGENTS_OFF}")
        return caller

    async def check(
        self, credentials: Sequence[Credential], sender: Hashable
    ) -> list[Caller | None]:
        """Ask the database now, in turn with other senders. None stands for an invalid key."""
        callers = []
        for start in range(0, len(credentials), MOST_KEYS_AT_ONCE):
            some = credentials[start : start + MOST_KEYS_AT_ONCE]
            callers += await self._lookups.submit(None, some, weight=len(some), sender=sender)
        return callers

    def forget(self) -> None:
        """After taking access away, so that it bites at once on this node."""
        # A new cache, because look-ups still in flight will write to the old one.
        self._trusted = TTLCache(self._trusted.maxsize, self._timings.key_trust)

    async def _check_and_trust(
        self, credentials: Sequence[Credential], sender: Hashable
    ) -> list[Caller | None]:
        trusted, asked_at = self._trusted, time.monotonic()
        callers = await self.check(credentials, sender)
        for credential, caller in zip(credentials, callers, strict=True):
            # Only full access is remembered, so a new grant works at once on every node.
            if caller is not None and caller.level >= Level.WRITE:
                lifetime = (caller.key_expires_at or float("inf")) - time.time()
                trusted[credential] = caller, asked_at + min(self._timings.key_trust, lifetime)
        return callers

    async def _renew(self, _: None, credentials: list[Credential]) -> list[None]:
        """Keys in steady use are checked many at a time, and no call waits for that."""
        with suppress(DatabaseTrouble):
            await self._check_and_trust(credentials, "renewals")
        self._to_renew.difference_update(credentials)
        await asyncio.sleep(self._timings.key_renewal / 2)  # The next ones gather meanwhile.
        return [None] * len(credentials)

    async def _look_up(
        self, _: None, requests: list[Sequence[Credential]]
    ) -> list[list[Caller | None]]:
        distinct = list({credential for request in requests for credential in request})
        callers = await self._database.run(None, self._authenticate, distinct)
        return [[callers.get(credential) for credential in request] for request in requests]

    def _authenticate(self, conn: Any, credentials: list[Credential]) -> dict[Credential, Caller]:
        callers = {
            credential: caller
            for credential, caller in authenticate(conn, credentials).items()
            if self._agents_enabled or not caller.is_agent
        }
        used = {each.key_id for each in callers.values() if each.key_id not in self._marked_used}
        if used:
            mark_used(conn, used)
            self._marked_used.update(dict.fromkeys(used, True))
        return callers


_NO_KEY = hash_secret("")
