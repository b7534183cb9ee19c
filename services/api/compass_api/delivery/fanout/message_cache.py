"""The node's cache of recently routed messages, shared by all its streams."""

import asyncio
from collections.abc import Iterable, Mapping

from cachetools import TTLCache

from compass_core.db.connection_shares import Priority, Semaphores
from compass_core.db.database import AsyncDatabase
from compass_core.mail.offers import Offer, Want, choose
from compass_core.mail.records import Letter, Place
from compass_core.settings import MIB
from compass_core.store.delivery.encoded_messages import load_letters

_CACHE_BYTES = 64 * MIB
_ENTRY_OVERHEAD_BYTES = 500
# Bounds how long an edit or a rename can go unnoticed.
_CACHE_SECONDS = 10
_OFFER_SECONDS = 0.25
_MOST_OFFERS = 64
# For each workspace. Catching up must leave it connections for posts and acks.
_CONCURRENT_LOADS = 2

_Request = tuple[str, tuple[Place, ...]]


class Letters:
    def __init__(self, database: AsyncDatabase) -> None:
        self._database = database.at(Priority.DELIVERY)
        self._cache: TTLCache[Place, Letter] = TTLCache(
            _CACHE_BYTES,
            _CACHE_SECONDS,
            getsizeof=lambda letter: len(letter.wire) + _ENTRY_OVERHEAD_BYTES,
        )
        self._offers: dict[Want, Offer] = {}
        # The offers and slots of the newest frame, and the bytes of its mail.
        self.last_frame: tuple[list[tuple[Offer, list[int]]], bytes] = [], b""
        self._loading: dict[_Request, asyncio.Task[dict[Place, Letter]]] = {}
        self._turns = Semaphores(_CONCURRENT_LOADS)

    def choose(self, want: Want, loaded: Mapping[Place, Letter]) -> Offer:
        """`offers.choose`, worked out once for all the streams that a fan-out reaches."""
        offer = self._offers.get(want)
        if offer is None:
            offer = choose(want, lambda place: loaded.get(place) or self._cache.get(place))
            if not self._offers:
                asyncio.get_running_loop().call_later(_OFFER_SECONDS, self._offers.clear)
            if len(self._offers) < _MOST_OFFERS:
                self._offers[want] = offer
        return offer

    def keep(self, letters: Iterable[Letter]) -> None:
        for letter in letters:
            self._cache[letter.place] = letter

    def clear(self) -> None:
        self._cache.clear()

    async def load(self, workspace_id: str, places: Iterable[Place]) -> dict[Place, Letter]:
        """Load at least the first of these. Streams that ask for the same share one query."""
        request = workspace_id, tuple(places)
        if request not in self._loading:
            self._loading[request] = asyncio.create_task(self._load(request))
        return await asyncio.shield(self._loading[request])

    async def _load(self, request: _Request) -> dict[Place, Letter]:
        try:
            async with self._turns[request[0]]:
                letters = await self._database.run(request[0], load_letters, request[1])
            self.keep(letters.values())
            return letters
        finally:
            del self._loading[request]
