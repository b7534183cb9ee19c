"""What a handler is given."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from compass.v1 import comms_pb2
from compass_client._agent import Agent
from compass_client._mail import Delivery


class Turn:
    """One batch of mail, and the steers that arrive while it is being handled.

    When the handler returns, its deliveries and the steers that it read are acked. If it raises,
    they come again, one to a turn.
    """

    def __init__(
        self,
        agent: Agent,
        deliveries: Sequence[Delivery],
        remaining: int,
        take_steers: Callable[["Turn", int | None], list[Delivery]],
    ) -> None:
        self.agent = agent
        # Steers first.
        self.deliveries = deliveries
        # How many more messages were known to be waiting when the turn began.
        self.remaining = remaining
        self._take_steers = take_steers
        self._steered = asyncio.Event()

    def read_steers(self) -> list[Delivery]:
        """Take the steers that have arrived so far. Unread ones start the next turn."""
        return self._take_steers(self, None)

    async def next_steer(self) -> Delivery:
        """Wait for a steer and take it. Cancelling the wait takes nothing."""
        while not (steers := self._take_steers(self, 1)):
            self._steered.clear()
            await self._steered.wait()
        return steers[0]

    async def reply(self, delivery: Delivery, text: str) -> comms_pb2.Message:
        """Post as this agent in the channel and topic of a delivery."""
        message = delivery.message
        return await self.agent.client.post(message.channel_id, text, topic=message.topic_id)


Handler = Callable[[Turn], Awaitable[object]]
