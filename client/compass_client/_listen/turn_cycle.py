"""One agent's round of turns: begin, run the handler, renew, end."""

import asyncio
import logging
from collections.abc import Callable
from enum import Enum, auto
from inspect import isawaitable

from compass_client._calls.polling import storable
from compass_client._listen.agent import Agent
from compass_client._listen.held_mail import HeldMail
from compass_client._listen.send_queue import (
    ACK,
    BEGIN_TURN,
    END_TURN,
    RENEW_TURN,
    Action,
    SendQueue,
)
from compass_client._listen.turn import Handler, Turn
from compass_client._mail import Batch, Delivery

log = logging.getLogger("compass_client")


class Phase(Enum):
    IDLE = auto()
    BEGINNING = auto()
    WORKING = auto()
    ENDING = auto()


class TurnCycle:
    def __init__(
        self,
        agent: Agent,
        handler: Handler,
        send_queue: SendQueue,
        lease_seconds: int,
        on_free: Callable[["TurnCycle"], None],
    ) -> None:
        """`on_free` is called once for each `begin`, when that turn needs its place no longer."""
        self.agent = agent
        # It starts no more turns.
        self.retiring = False
        self._handler = handler
        self._send_queue = send_queue
        self._lease_seconds = lease_seconds
        self._on_free = on_free
        self._mail = HeldMail()
        self._pins: tuple[Delivery, ...] = ()
        self._phase = Phase.IDLE
        self._taking: tuple[list[Delivery], int] = [], 0
        self._turn: Turn | None = None
        self._task: asyncio.Task[None] | None = None
        self._renewal: asyncio.TimerHandle | None = None
        self._interrupted = False

    @property
    def handler_task(self) -> asyncio.Task[None] | None:
        return self._task

    @property
    def wants_turn(self) -> bool:
        return self._phase is Phase.IDLE and self._mail.has_mail and not self.retiring

    def receive(self, batch: Batch) -> None:
        self._pins += tuple(batch.pins)
        if not batch.deliveries:
            return
        if repeats := self._mail.receive(batch):
            self._send_queue.submit(Action(ACK, repeats), [self.agent._slot])
        if self._turn is not None:
            self._turn._steered.set()

    def begin(self) -> None:
        self._phase = Phase.BEGINNING
        self._taking = self._mail.take_batch(self.agent._max_messages, self.agent._max_bytes)
        message_ids = tuple(delivery.id for delivery in self._taking[0])
        self._send_queue.submit(
            Action(BEGIN_TURN, message_ids, self._lease_seconds), [self.agent._slot]
        )

    def begun(self, turn_id: str) -> None:
        if not turn_id:  # The server has let the agent go, and its Detached follows.
            self.forget_stream()
            return
        self.agent._turn_id = turn_id
        (deliveries, remaining), self._taking = self._taking, ([], 0)
        if self.retiring:
            self._end(handled=False)
            return
        self._phase = Phase.WORKING
        self._turn = Turn(
            self.agent,
            self._mail.show(deliveries),
            remaining,
            self._pins,
            self._take_steers,
            self._mail.withhold_ack,
        )
        self._task = asyncio.create_task(self._handle(self._turn))
        self._task.add_done_callback(self._handler_finished)
        self._schedule_renewal()

    def renewed(self, turn_id: str, *, lapsed: bool) -> None:
        if self._phase is not Phase.WORKING or turn_id != self.agent._turn_id:
            return
        if lapsed:
            # Ending a lapsed turn still acks, so the handler's work is not wasted.
            log.warning("The lease of @%s lapsed. Its handler carries on.", self.agent.handle)
        else:
            self._schedule_renewal()

    def ended(self) -> None:
        self._phase = Phase.IDLE
        self.agent._turn_id = ""
        self._mail.forget_held()

    def forget_stream(self) -> None:
        """A running handler carries on; whatever else was offered will be offered again."""
        self._mail.forget_held()
        if self._phase is Phase.BEGINNING:
            self._phase = Phase.IDLE
            self._taking = [], 0
            self._mail.finish_turn(handled=False)
            self._on_free(self)

    def interrupt(self) -> None:
        """Stop for good. A handler is cancelled, which does not count against its messages."""
        self.retiring = True
        if self._task is not None and not self._interrupted:
            self._interrupted = True
            self._task.cancel()

    async def _handle(self, turn: Turn) -> None:
        # A lambda may have done its work already, which must not be taken for a failure.
        if isawaitable(work := self._handler(turn)):
            await work

    def _handler_finished(self, task: asyncio.Task[None]) -> None:
        handled = not task.cancelled() and task.exception() is None
        failure = ""
        if not handled and not self._interrupted:
            error = None if task.cancelled() else task.exception()
            failure = storable(f"{type(error).__name__}: {error}" if error else "Cancelled")
            log.error(
                "The handler of @%s failed. Its messages will come again.",
                self.agent.handle,
                exc_info=error,
            )
        self._end(handled=handled, failure=failure)

    def _end(self, *, handled: bool, failure: str = "") -> None:
        if self._renewal is not None:
            self._renewal.cancel()
        self._phase = Phase.ENDING
        self._turn = self._task = self._renewal = None
        acks = self._mail.finish_turn(handled=handled)
        interrupted = not (handled or failure)
        self._submit_for_turn(Action(END_TURN, acks, 0, bool(failure), failure, interrupted))
        self._on_free(self)

    def _take_steers(self, turn: Turn, most: int | None) -> list[Delivery]:
        # A task that outlives its turn must not take the steers of a later one.
        steers = self._mail.take_steers(most) if turn is self._turn else []
        if steers:
            self._renew(tuple(steer.id for steer in steers))
        return self._mail.show(steers)

    def _schedule_renewal(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
        # A third, so that the lease outlasts an outage of nearly twice as long.
        self._renewal = asyncio.get_running_loop().call_later(self._lease_seconds / 3, self._renew)

    def _renew(self, taking: tuple[str, ...] = ()) -> None:
        self._submit_for_turn(Action(RENEW_TURN, taking, self._lease_seconds))

    def _submit_for_turn(self, action: Action) -> None:
        if not self.agent._gone.is_set():
            self._send_queue.submit(action, [self.agent._slot], [self.agent._turn_id])
