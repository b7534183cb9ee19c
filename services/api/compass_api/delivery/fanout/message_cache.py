"""The node's cache of recently routed messages, shared by all its streams."""

import asyncio
import time
from collections.abc import Iterable, Mapping

from cachetools import TTLCache

from compass_api.seeing_through import see_through
from compass_core.db.connection_shares import Priority, Semaphores
from compass_core.db.database import AsyncDatabase
from compass_core.mail.offers import BatchRequest, Offer, choose
from compass_core.mail.records import EncodedMessage, LogPosition
from compass_core.settings import MIB
from compass_core.store.messages.encoded_messages import load_encoded

_CACHE_BYTES = 64 * MIB
_ENTRY_OVERHEAD_BYTES = 500
# Bounds how long an edit or a rename can go unnoticed.
_CACHE_SECONDS = 10
_OFFER_SECONDS = 0.25
_MOST_OFFERS = 64
# For each workspace. Catching up must leave it connections for posts and acks.
_CONCURRENT_LOADS = 2

_Request = tuple[str, tuple[LogPosition, ...]]


class MessageCache:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database.at(Priority.DELIVERY)
        self._cache: TTLCache[LogPosition, EncodedMessage] = TTLCache(
            _CACHE_BYTES,
            _CACHE_SECONDS,
            getsizeof=lambda message: len(message.wire) + _ENTRY_OVERHEAD_BYTES,
        )
        self._offers: dict[BatchRequest, Offer] = {}
        self._loading: dict[_Request, asyncio.Task[dict[LogPosition, EncodedMessage]]] = {}
        self._turns = Semaphores(_CONCURRENT_LOADS)

    def choose(self, request: BatchRequest, loaded: Mapping[LogPosition, EncodedMessage]) -> Offer:
        """`offers.choose`, worked out once for all the streams that a fan-out reaches."""
        offer = self._offers.get(request)
        if offer is None or offer.good_until <= time.time():
            offer = choose(
                request, lambda location: loaded.get(location) or self._cache.get(location)
            )
            if not self._offers:
                asyncio.get_running_loop().call_later(_OFFER_SECONDS, self._offers.clear)
            if len(self._offers) < _MOST_OFFERS:
                self._offers[request] = offer
        return offer

    def keep(self, messages: Iterable[EncodedMessage]) -> None:
        for message in messages:
            self._cache[message.location] = message

    def forget(self, locations: Iterable[LogPosition]) -> None:
        for location in locations:
            self._cache.pop(location, None)
            self._offers.clear()

    def expire(self) -> None:
        """Or a quiet node would hold what has been redacted until its next mail."""
        self._cache.expire()

    def clear(self) -> None:
        self._cache.clear()

    async def load(
        self, workspace_id: str, locations: Iterable[LogPosition]
    ) -> dict[LogPosition, EncodedMessage]:
        """Load at least the first of these. Streams that ask for the same share one query."""
        request = workspace_id, tuple(locations)
        if request not in self._loading:
            self._loading[request] = asyncio.create_task(self._load(request))
        return await see_through(self._loading[request])

    async def _load(self, request: _Request) -> dict[LogPosition, EncodedMessage]:
        try:
            async with self._turns[request[0]]:
                messages = await self._database.run(request[0], load_encoded, request[1])
            self.keep(messages.values())
            return messages
        finally:
            del self._loading[request]
