"""Asking agents, and waiting for their answers."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from compass.v1 import comms_pb2, request_pb2
from compass_client._calls.base import WaitCut
from compass_client._calls.files import Files
from compass_client._calls.messages import MessageCalls
from compass_client._content import Content, data_of, text_of
from compass_client._errors import InvalidArgument, NotFound, Unavailable
from compass_client._files import File
from compass_client._times import Span, span_ms

DEFAULT_TIMEOUT = 60

_WAIT_SECONDS = 30
_OUTAGE_PAUSE_SECONDS = 1
_MOST_REQUESTS_IN_A_WAIT = 200

# Told the ids of replies, to settle them. Without one, the server settles them at once.
Taker = Callable[[Iterable[str]], None]


@dataclass(frozen=True, slots=True)
class Result:
    """What came of a request."""

    state: Literal["answered", "failed", "expired"]
    # The answer's words. Else why it failed or, if it expired, why the last turn on it did.
    text: str = ""
    data: Any = None
    files: list[File] = field(default_factory=list)
    # The whole answer.
    message: comms_pb2.Message | None = field(default=None, repr=False)
    # Of the recipient's other replies, such as notes of progress. They do not come as mail.
    other_reply_ids: list[str] = field(default_factory=list, repr=False)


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
        timeout_ms, key = span_ms(timeout, "timeout"), str(key) or os.urandom(16).hex()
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
        posted = await asyncio.gather(*map(self._post_request, posts))
        sent = [each for each in posted if isinstance(each, comms_pb2.Message)]
        if not sent and posted:
            raise cast(Exception, posted[0])
        results = await self._results(sent, taker)
        # The others are at work already, so raising would lose their answers.
        return {
            name: Result("failed", str(each)) if isinstance(each, Exception) else results[each.id]
            for name, each in zip(requests, posted, strict=True)
        }

    async def _post_request(
        self, request: request_pb2.PostRequestRequest
    ) -> comms_pb2.Message | InvalidArgument | NotFound:
        try:
            return (await self._call(self._connection.requests.PostRequest, request)).message
        except (InvalidArgument, NotFound) as refusal:
            return refusal

    async def _results(
        self, sent: list[comms_pb2.Message], taker: Taker | None
    ) -> dict[str, Result]:
        results: dict[str, Result] = {}
        while left := [each for each in sent if each.id not in results]:
            request = request_pb2.WaitForAnswersRequest(
                message_ids=[each.id for each in left[:_MOST_REQUESTS_IN_A_WAIT]],
                wait_ms=_WAIT_SECONDS * 1_000,
                take=taker is None,
            )
            try:
                method = self._connection.requests.WaitForAnswers
                response = await self._call(method, request, wait=_WAIT_SECONDS)
            except WaitCut:
                continue
            except Unavailable:
                if time.time() * 1_000 >= max(each.deadline_unix_ms for each in left):
                    raise
                await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
                continue
            for outcome in response.outcomes:
                results[outcome.message_id] = self._result(outcome)
                if taker:
                    taker(filter(None, [outcome.answer.id, *outcome.other_reply_ids]))
        return results

    def _result(self, outcome: request_pb2.RequestOutcome) -> Result:
        answer, others = outcome.answer, list(outcome.other_reply_ids)
        if outcome.state == request_pb2.REQUEST_STATE_EXPIRED:
            return Result("expired", outcome.reason, other_reply_ids=others)
        if outcome.state == request_pb2.REQUEST_STATE_FAILED:
            return Result("failed", outcome.reason, other_reply_ids=others)
        files = self.files_of(answer)
        return Result("answered", text_of(answer), data_of(answer), files, answer, others)
