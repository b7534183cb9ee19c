"""Asking agents, and waiting for their answers."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

from compass.v1 import comms_pb2, request_pb2
from compass_client._calls.base import WaitCut
from compass_client._calls.files import Files
from compass_client._calls.messages import MessageCalls
from compass_client._content import Content, data_of, text_of
from compass_client._errors import InvalidArgument
from compass_client._files import File
from compass_client._times import Span, span_ms

DEFAULT_TIMEOUT = 60

_WAIT_SECONDS = 30
_MOST_REQUESTS_IN_A_WAIT = 1_000

# Told the id of each answer, to settle it. Without one, the server settles it at once.
Taker = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Result:
    """What came of a request."""

    state: Literal["answered", "failed", "expired"]
    # The answer's words or, if it failed, the reason.
    text: str = ""
    data: Any = None
    files: list[File] = field(default_factory=list)
    # The whole answer.
    message: comms_pb2.Message | None = field(default=None, repr=False)


class RequestCalls(MessageCalls):
    async def request(
        self,
        agent: str,
        content: Content = (),
        *,
        timeout: Span = DEFAULT_TIMEOUT,
        key: str = "",
        data: object = None,
        files: Files = (),
    ) -> Result:
        """Ask an agent, and wait for what comes of it.

        With the same `key`, a later call sends nothing, and gives the result of the first.
        """
        return (await self._gather({agent: content}, timeout, key, data, files, None))[agent]

    async def gather(
        self,
        requests: Mapping[str, Content],
        *,
        timeout: Span = DEFAULT_TIMEOUT,
        key: str = "",
        data: object = None,
        files: Files = (),
    ) -> dict[str, Result]:
        """`request` for several agents at once, by name. Each gets the same data and files."""
        return await self._gather(requests, timeout, key, data, files, None)

    async def _gather(
        self,
        requests: Mapping[str, Content],
        timeout: Span,
        key: str,
        data: object,
        files: Files,
        taker: Taker | None,
    ) -> dict[str, Result]:
        if not isinstance(requests, Mapping):
            raise TypeError(f"Pass a dict of content by agent, not {type(requests).__name__}.")
        timeout_ms, key = span_ms(timeout, "timeout"), key or os.urandom(16).hex()
        # All of it first, so that a wrong name or type sets nobody to work.
        dms = await asyncio.gather(*map(self.open_dm, requests))
        if len({dm.id for dm in dms}) < len(dms):
            raise InvalidArgument("Two of the names are of one agent. Give each agent one request.")
        posts = [
            request_pb2.PostRequestRequest(
                channel_id=dm.id,
                blocks=(await self._unplaced_post(content, data, files)).blocks,
                timeout_ms=timeout_ms,
                key=key,
            )
            for dm, content in zip(dms, requests.values(), strict=True)
        ]
        method = self._connection.requests.PostRequest
        posted = await asyncio.gather(*(self._call(method, each) for each in posts))
        ids = [each.message.id for each in posted]
        results = await self._results(ids, taker)
        return {name: results[each] for name, each in zip(requests, ids, strict=True)}

    async def _results(self, ids: list[str], taker: Taker | None) -> dict[str, Result]:
        results: dict[str, Result] = {}
        while len(results) < len(ids):
            request = request_pb2.WaitForAnswersRequest(
                message_ids=islice((x for x in ids if x not in results), _MOST_REQUESTS_IN_A_WAIT),
                wait_ms=_WAIT_SECONDS * 1_000,
                take=taker is None,
            )
            with suppress(WaitCut):
                method = self._connection.requests.WaitForAnswers
                for outcome in (await self._call(method, request, wait=_WAIT_SECONDS)).outcomes:
                    results[outcome.message_id] = self._result(outcome)
                    if taker and outcome.answer.id:
                        taker(outcome.answer.id)
        return results

    def _result(self, outcome: request_pb2.RequestOutcome) -> Result:
        if outcome.state == request_pb2.REQUEST_STATE_EXPIRED:
            return Result("expired")
        if outcome.state == request_pb2.REQUEST_STATE_FAILED:
            return Result("failed", outcome.reason)
        answer = outcome.answer
        return Result("answered", text_of(answer), data_of(answer), self.files_of(answer), answer)
