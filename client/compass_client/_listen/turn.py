"""What a handler is given."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from compass.v1 import comms_pb2
from compass_client._calls.files import Files
from compass_client._calls.requests import Asking, Result, Terms
from compass_client._content import Content
from compass_client._listen.agent import Agent
from compass_client._mail import Delivery
from compass_client._times import Span


class _Cycle(Protocol):
    def take_steers(self, turn: "Turn", most: int | None) -> list[Delivery]: ...

    def take_answers(self, turn: "Turn", message_ids: Iterable[str]) -> None: ...

    def withhold_ack(self, message_id: str) -> None: ...

    async def until_on_record(self) -> None: ...


class Turn(Asking):
    """One batch of mail, and the steers that arrive while it is being handled.

    When the handler returns, its deliveries and the steers that it read are acked, except
    those that it rejected or snoozed. If it raises, they come again after a backoff, in halves.
    """

    def __init__(
        self,
        agent: Agent,
        deliveries: Sequence[Delivery],
        remaining: int,
        pins: Sequence[Delivery],
        cycle: _Cycle,
    ) -> None:
        self.agent = agent
        # Steers first.
        self.deliveries = deliveries
        # How many more messages were known to be waiting when the turn began.
        self.remaining = remaining
        # What was pinned in the channels that the agent follows when it was added. Never acked.
        self.pins = pins
        self._cycle = cycle
        self._steered: asyncio.Event | None = None

    def read_steers(self) -> list[Delivery]:
        """Take the steers that have arrived so far. Unread ones start the next turn."""
        return self._cycle.take_steers(self, None)

    async def next_steer(self) -> Delivery:
        """Wait for a steer and take it. Cancelling the wait takes nothing."""
        while not (steers := self._cycle.take_steers(self, 1)):
            self._steered = self._steered or asyncio.Event()
            await self._steered.wait()
        return steers[0]

    async def begin(self) -> None:
        """Wait until Compass has this turn on record, before another program acts as the agent.

        Calls through this SDK do so by themselves.
        """
        await self._cycle.until_on_record()

    async def reply(
        self,
        delivery: Delivery,
        content: Content = (),
        *,
        data: object = None,
        files: Files = (),
        streaming: bool = False,
        client_request_id: str = "",
    ) -> comms_pb2.Message:
        """Post in the topic of a delivery or, where this agent may not, in a DM with its author."""
        return await self.agent.client.reply(
            delivery.message,
            content,
            data=data,
            files=files,
            streaming=streaming,
            client_request_id=client_request_id,
        )

    async def finish(
        self, delivery: Delivery, content: Content = (), *, data: object = None, files: Files = ()
    ) -> comms_pb2.Message:
        """Reply and ack the delivery, both or neither, so that no crash gets it answered twice.

        A repeat stores nothing, and returns this agent's first answer.
        """
        return await self.agent.client.finish(delivery.message, content, data=data, files=files)

    async def _ask(
        self, requests: Mapping[str, list[Content]], terms: Terms
    ) -> dict[str, list[Result]]:
        """As the client does, except that the answers are acked with this turn."""
        take = partial(self._cycle.take_answers, self)
        return await self.agent.client._ask(requests, terms, take)

    async def report_usage(
        self,
        *,
        model: str = "",
        input_tokens: int | None = 0,
        output_tokens: int | None = 0,
        cost_usd: float | None = 0,
        delivery: Delivery | None = None,
    ) -> None:
        """Record what one call of a model took. Traces show it at `delivery`, or else the first."""
        about = delivery or next(iter(self.deliveries), None)
        await self.agent.client.report_usage(
            model=model,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost_usd=cost_usd,
            message=about.id if about else "",
        )

    async def reject(self, delivery: Delivery, reason: str = "") -> None:
        """Park one message, for this agent's owner to retry or discard. The turn goes on."""
        # First, so that a call whose outcome is unknown can only make the message come again.
        self._cycle.withhold_ack(delivery.id)
        await self.agent.client.reject(delivery.id, reason)

    async def snooze(self, delivery: Delivery, seconds: Span) -> None:
        """Have one message come again later, which spends no attempt. The turn goes on."""
        self._cycle.withhold_ack(delivery.id)
        await self.agent.client.snooze(delivery.id, seconds)

    def _note_steer(self) -> None:
        if self._steered is not None:
            self._steered.set()
            self._steered = None


Handler = Callable[[Turn], Awaitable[object]]
