"""Asking agents and queues, and waiting for their answers."""

import asyncio
import io
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeGuard, TypeVar, cast, overload

from compass import tracing
from compass.names import has_sign
from compass.v1 import comms_pb2, request_pb2
from compass_client._calls.base import WaitCut
from compass_client._calls.channels import ChannelRef
from compass_client._calls.files import Files
from compass_client._calls.messages import MessageCalls, MessageRef, message_id, new_request_id
from compass_client._content import Content, data_of, text_of
from compass_client._errors import InvalidArgument, NotFound, Unavailable
from compass_client._files import File
from compass_client._times import Span, span_ms

T = TypeVar("T")

DEFAULT_TIMEOUT = 60

_WAIT_SECONDS = 30
_OUTAGE_PAUSE_SECONDS = 1
_MOST_REQUESTS_IN_A_WAIT = 200

# Told the ids of replies, to settle them. Without one, the server settles them at once.
Taker = Callable[[Iterable[str]], None]
# A request as it was stored, or its refusal.
Posted = comms_pb2.Message | InvalidArgument | NotFound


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


class Terms(NamedTuple):
    """What the requests of one call share."""

    timeout: Span
    key: str
    data: object
    files: Files


class Asking(ABC):
    """What a `Client` and a `Turn` have in common. A name is an agent's, or `#name` for a queue."""

    async def request(
        self,
        agent: str,
        content: Content = (),
        *,
        timeout: Span = DEFAULT_TIMEOUT,
        key: str | None = None,
        data: object = None,
        files: Files = (),
    ) -> Result:
        """Ask an agent or a queue, and wait for what comes of it.

        With the same `key`, a later call sends nothing, and gives the result of the first.
        """
        terms = Terms(timeout, _as_text(key), data, files)
        return (await self._ask({agent: [content]}, terms))[agent][0]

    @overload
    async def gather(
        self,
        requests: str,
        jobs: Iterable[Content],
        *,
        timeout: Span = ...,
        key: str | None = ...,
        data: object = ...,
        files: Files = ...,
    ) -> list[Result]: ...

    @overload
    async def gather(
        self,
        requests: Mapping[str, str],
        *,
        timeout: Span = ...,
        key: str | None = ...,
        data: object = ...,
        files: Files = ...,
    ) -> dict[str, Result]: ...

    @overload
    async def gather(
        self,
        requests: Mapping[str, Content],
        *,
        timeout: Span = ...,
        key: str | None = ...,
        data: object = ...,
        files: Files = ...,
    ) -> dict[str, Any]: ...

    async def gather(
        self,
        requests: str | Mapping[str, Content],
        jobs: Iterable[Content] | None = None,
        *,
        timeout: Span = DEFAULT_TIMEOUT,
        key: str | None = None,
        data: object = None,
        files: Files = (),
    ) -> list[Result] | dict[str, Any]:
        """Several requests at once, each with the same data and files.

        A name and a list of jobs give a list of results. A dict of content by name gives a dict of
        results, in which a queue's list of jobs has a list.
        """
        terms = Terms(timeout, _as_text(key), data, files)
        if isinstance(requests, str) and _is_list(jobs):
            return (await self._ask({requests: list(jobs)}, terms))[requests]
        if not isinstance(requests, Mapping) or jobs is not None:
            raise TypeError("Pass a dict of content by name, or one name and a list of jobs.")
        lists: dict[str, list[Content]] = {
            name: list(each)
            for name, each in requests.items()
            if _is_queue(name) and _is_list(each)
        }
        results = await self._ask({name: [each] for name, each in requests.items()} | lists, terms)
        return {name: some if name in lists else some[0] for name, some in results.items()}

    @abstractmethod
    async def _ask(
        self, requests: Mapping[str, list[Content]], terms: Terms
    ) -> dict[str, list[Result]]: ...


def _as_text(key: object) -> str:
    return "" if key is None else str(key)


def _is_queue(name: str) -> bool:
    return isinstance(name, str) and has_sign(name)


def _is_list(content: object) -> TypeGuard[Iterable[Content]]:
    return isinstance(content, Iterable) and not isinstance(content, str | bytes | Set | Mapping)


def _reusable(given: T) -> T:
    """Each post reads it, and only the first could read an iterator. An open file is refused."""
    if isinstance(given, Iterator) and not isinstance(given, io.IOBase):
        return cast(T, list(given))
    return given


class RequestCalls(MessageCalls, Asking):
    async def post_request(
        self,
        channel: ChannelRef,
        content: Content = (),
        *,
        timeout: Span = DEFAULT_TIMEOUT,
        key: str | None = None,
        data: object = None,
        files: Files = (),
    ) -> comms_pb2.Message:
        """Make a request in a queue or in a DM with an agent, and do not wait for its answer."""
        request = request_pb2.PostRequestRequest(
            channel_id=await self._channel_id(channel),
            timeout_ms=span_ms(timeout, "timeout"),
            blocks=(await self._unplaced_post(content, data, files)).blocks,
            trace=tracing.current(),
            key=key or new_request_id(),
        )
        return (await self._call(self._connection.requests.PostRequest, request)).message

    async def result_of(self, request: comms_pb2.Message) -> Result:
        """Wait for what comes of a request that `post_request` returned."""
        return (await self._results([request], None))[request.id]

    async def list_progress(self, messages: Iterable[MessageRef]) -> list[request_pb2.Progress]:
        """Where the requests and jobs among at most 1,000 messages stand. It takes no answer."""
        request = request_pb2.ListProgressRequest(message_ids=map(message_id, messages))
        return list((await self._call(self._connection.requests.ListProgress, request)).progress)

    async def _ask(
        self, requests: Mapping[str, list[Content]], terms: Terms, taker: Taker | None = None
    ) -> dict[str, list[Result]]:
        timeout_ms, key = span_ms(terms.timeout, "timeout"), terms.key or os.urandom(16).hex()
        terms = terms._replace(key=key, files=_reusable(terms.files))
        requests = {name: [_reusable(each) for each in some] for name, some in requests.items()}
        posted = await self._post_by_name(
            requests, partial(self._post_all, requests, terms, timeout_ms)
        )
        sent = [each for each in chain(*posted) if isinstance(each, comms_pb2.Message)]
        results = await self._results(sent, taker)
        # The others are at work already, so raising would lose their answers.
        return {
            name: [
                Result("failed", str(each)) if isinstance(each, Exception) else results[each.id]
                for each in some
            ]
            for name, some in zip(requests, posted, strict=True)
        }

    async def _post_by_name(
        self, names: Collection[str], post_in: Callable[[list[str]], Awaitable[list[list[Posted]]]]
    ) -> list[list[Posted]]:
        known = self._connection.dm_ids
        if len(names) == 1 and (dm_id := known.get(self._credentials, *names)):
            # The server refuses a request in a channel that has ceased to be that agent's DM.
            with suppress(InvalidArgument, NotFound):
                return await post_in([dm_id])
            known.forget(self._credentials, *names)
        return await post_in(await self._look_up(names))

    async def _look_up(self, names: Collection[str]) -> list[str]:
        """All of them before any post, so that a wrong name sets nobody to work."""
        channels = await asyncio.gather(
            *((self.get_channel if _is_queue(name) else self.open_dm)(name) for name in names)
        )
        if len({channel.id for channel in channels}) < len(channels):
            raise InvalidArgument("Two of the names are of one agent or queue. Name each once.")
        for name, channel in zip(names, channels, strict=True):
            if not _is_queue(name):
                self._connection.dm_ids.keep(self._credentials, name, channel.id)
        return [channel.id for channel in channels]

    async def _post_all(
        self,
        requests: Mapping[str, list[Content]],
        terms: Terms,
        timeout_ms: int,
        channel_ids: list[str],
    ) -> list[list[Posted]]:
        """Raises if all are refused, or if any has a wrong type."""
        posts = [
            [
                request_pb2.PostRequestRequest(
                    channel_id=channel_id,
                    blocks=(await self._unplaced_post(content, terms.data, terms.files)).blocks,
                    timeout_ms=timeout_ms,
                    trace=tracing.current(),
                    key=f"{terms.key}\0{index}" if index else terms.key,
                )
                for index, content in enumerate(contents)
            ]
            for channel_id, contents in zip(channel_ids, requests.values(), strict=True)
        ]
        posted = await asyncio.gather(*map(self._post_in_order, posts))
        refusals = [each for each in chain(*posted) if isinstance(each, Exception)]
        if refusals and len(refusals) == sum(map(len, posted)):
            raise refusals[0]
        return posted

    async def _post_in_order(self, requests: list[request_pb2.PostRequestRequest]) -> list[Posted]:
        return [await self._post_request(each) for each in requests]

    async def _post_request(self, request: request_pb2.PostRequestRequest) -> Posted:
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
