"""Tells a message's author which of its mentions do nothing, and hurries one that steers."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache

from compass.v1.comms_pb2 import Message
from compass_api.posting.parsing import parse_mentions
from compass_api.posting.route_requests import RouteRequests
from compass_core.caller import Caller
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.rules.blocks import asks_in
from compass_core.store.messages.posts import Draft, Stored, is_plain
from compass_core.store.routing import foretelling, steering

# Of the event loop. Too few would only delay the post a little.
_ROUNDS_TO_SEND_POST = 3
_MOST_REMEMBERED = 5_000


class _Forecast(NamedTuple):
    unresolved: list[str]
    steers: bool
    # Set if it is from memory, and so holds only at this access stamp.
    remembered_at: str | None = None


class Foreteller:
    def __init__(self, database: AsyncDatabase, route_requests: RouteRequests) -> None:
        self._database = database
        self._route_requests = route_requests
        # Of mentions that were all found. What those mean changes only with the access stamp.
        self._remembered: LRUCache[tuple[str, ...], _Forecast] = LRUCache(_MOST_REMEMBERED)

    async def ahead_of(self, author: Caller, message: Message) -> None:
        """Of one that waits for its time, and so has nothing to hurry."""
        message.unresolved_mentions.extend((await self._forecast(author, message)).unresolved)

    async def after(self, author: Caller, message: Message) -> Message:
        return self._apply(author, message, await self._forecast(author, message))

    async def during(self, author: Caller, draft: Draft, posting: Awaitable[Stored]) -> Message:
        """It works while the post commits, so that neither the author nor a steer waits for it."""
        expected = Message(
            channel_id=draft.channel_id, blocks=draft.body.blocks, streaming=draft.streaming
        )

        async def forecast() -> _Forecast:
            for _ in range(_ROUNDS_TO_SEND_POST):
                await asyncio.sleep(0)
            return await self._forecast(author, expected, recall=is_plain(draft))

        forecasting = asyncio.create_task(forecast())
        try:
            message, access_stamp = await posting
            early = await forecasting
        finally:
            forecasting.cancel()
        is_outdated = early.remembered_at not in (None, access_stamp)
        # It may have become a job, or be the repeat of an earlier post.
        if is_outdated or _basis(message) != _basis(expected):
            return await self.after(author, message)
        return self._apply(author, message, early)

    def _apply(self, author: Caller, message: Message, forecast: _Forecast) -> Message:
        message.unresolved_mentions.extend(forecast.unresolved)
        if forecast.steers:
            self._route_requests.hurry((author.workspace_id, message.channel_id))
        return message

    async def _forecast(self, author: Caller, message: Message, recall: bool = False) -> _Forecast:
        if message.streaming:
            return _Forecast([], steers=False)
        mentions = await parse_mentions(each.text for each in message.blocks)
        questions = (each.question for ask in asks_in(message) for each in ask.questions)
        inert = await parse_mentions(questions) - mentions
        if message.is_job:
            inert, mentions = inert | mentions, set()
        forecast = _Forecast([], steers=bool(mentions))
        # An error would say that the message was not stored.
        with suppress(DatabaseTrouble):
            if mentions:
                forecast = await self._resolve(author, message.channel_id, mentions, recall)
            if inert:
                misplaced = await self._database.run(
                    author.workspace_id, foretelling.not_people, author, message.channel_id, inert
                )
                forecast = forecast._replace(unresolved=forecast.unresolved + misplaced)
        return forecast

    async def _resolve(
        self, author: Caller, channel_id: str, mentions: set[str], recall: bool
    ) -> _Forecast:
        database, workspace_id = self._database, author.workspace_id
        if steering.can_look_up(named := [(author.id, each) for each in mentions]):
            key = workspace_id, channel_id, author.id, *sorted(mentions)
            if recall and key in self._remembered:
                return self._remembered[key]
            self._remembered.pop(key, None)
            found = await database.commit(workspace_id, steering.look_up(named, channel_id))
            if len(found.meant) == len(named):
                steers = any(agent_id != author.id for agent_id in found.meant.values())
                self._remembered[key] = _Forecast([], steers, found.access_stamp)
                return _Forecast([], steers)
        return _Forecast(
            *await database.run(workspace_id, foretelling.foretell, author, channel_id, mentions)
        )


def _basis(message: Message) -> tuple[object, ...]:
    """All that a forecast depends on."""
    return message.channel_id, message.streaming, message.is_job, list(message.blocks)
