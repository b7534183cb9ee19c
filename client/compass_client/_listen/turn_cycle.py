"""One agent's round of turns.

A handler starts on its mail at once. The turn is *begun*, which puts it on record at Compass, only
when that comes to matter: the handler runs long, calls Compass or fails. Otherwise one ack ends it.
Finishing its only message is the one call that needs no record.
"""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Iterable
from inspect import isawaitable
from time import monotonic

from compass_client._calls.polling import storable
from compass_client._listen.agent import Agent
from compass_client._listen.held_mail import HeldMail, Parcel
from compass_client._listen.send_queue import (
    ACK,
    BEGIN_TURN,
    END_TURN,
    RENEW_TURN,
    Action,
    SendQueue,
)
from compass_client._listen.turn import Handler, Turn
from compass_client._mail import Delivery

log = logging.getLogger("compass_client")

# A handler that ran this long with its turn not on record has blocked the event loop.
_BLOCKED_SECONDS = 1


class TurnCycle:
    def __init__(
        self,
        agent: Agent,
        handler: Handler,
        send_queue: SendQueue,
        lease_seconds: int,
        on_free: Callable[["TurnCycle", bool], None],
    ) -> None:
        """`on_free` is called when a turn gives up its place, with whether mail waits for one."""
        self.agent = agent
        # It starts no more turns.
        self.retiring = False
        self.handler_task: asyncio.Task[None] | None = None
        self.started_at = 0.0
        self.begins_first = False
        self._handler = handler
        self._send_queue = send_queue
        self._lease_seconds = lease_seconds
        self._on_free = on_free
        self.loop = asyncio.get_running_loop()
        # One turn starts the next, and must not pass its variables on.
        self._context = contextvars.copy_context()
        self._mail = HeldMail()
        self._pins: tuple[Delivery, ...] = ()
        # From `start` until the handler has finished.
        self._turn: Turn | None = None
        # From asking to begin the turn until its end is confirmed. It is set once it has begun.
        self._begun: asyncio.Event | None = None
        # What needs the turn's id, and waits for it.
        self._deferred: list[Action] = []
        self._renewal: asyncio.TimerHandle | None = None
        self._blocks_loop = False
        self._interrupted = False
        self._is_cancelled = False
        # Word of its cancellation may come before that of its beginning.
        self._cancelled_id = ""
        # How many turns an ack has ended, and how many of those acks are known to have committed.
        self._quick_turns = self._flushed_through = 0

    @property
    def is_off_record(self) -> bool:
        return self._turn is not None and self._begun is None

    def is_quick_turn_on(self, message_id: str) -> bool:
        return self.is_off_record and self._mail.taken_ids == (message_id,)

    def receive(self, parcel: Parcel) -> bool:
        """Returns whether it is between turns."""
        if parcel.batch.pins:
            self._pins += tuple(parcel.batch.pins)
        elif repeats := self._mail.receive(parcel):
            self._send_queue.submit(Action(ACK, repeats), [self.agent._slot])
        if parcel.steers and self._turn is not None:
            self._turn._note_steer()
        return self._turn is None and self._begun is None

    def start(self) -> bool:
        """False if it has no turn to take."""
        agent, mail = self.agent, self._mail
        if self._turn is not None or self._begun is not None or self.retiring:
            return False
        if not (deliveries := mail.take_batch(agent._max_messages, agent._max_bytes)):
            return False
        turn = self._turn = Turn(agent, deliveries, mail.remaining, self._pins, self)
        if mail.is_suspect or self._blocks_loop or self.begins_first:
            self.begin()
        else:
            self._start_handler(turn)
        return True

    def begin(self) -> None:
        if self.is_off_record and not self.agent._gone.is_set():
            self._begun = asyncio.Event()
            action = Action(BEGIN_TURN, self._mail.taken_ids, self._lease_seconds)
            self._send_queue.submit(action, [self.agent._slot])

    async def until_on_record(self) -> None:
        """Until Compass knows of the running turn or, between turns, of the last."""
        self.begin()
        if self.handler_task is not None and self._begun is not None:
            await self._begun.wait()
        elif self._flushed_through < self._quick_turns:
            quick_turns = self._quick_turns
            await self._send_queue.flushed()
            self._flushed_through = max(self._flushed_through, quick_turns)

    def begun(self, turn_id: str) -> None:
        if self._begun is None or not turn_id:
            return  # The server has let the agent go, and its Detached follows.
        self.agent._turn_id = turn_id
        self._begun.set()
        while self._deferred:
            self._submit_for_turn(self._deferred.pop(0))
        if turn_id == self._cancelled_id:
            self._cancel_turn()
        if self._turn is None:
            return
        self._schedule_renewal()
        if self.handler_task is not None:
            self._blocks_loop = monotonic() - self.started_at > _BLOCKED_SECONDS
        elif self.retiring:
            self._end(handled=False)
        else:
            self._start_handler(self._turn)

    def renewed(self, turn_id: str, *, lapsed: bool) -> None:
        if self._turn is None or turn_id != self.agent._turn_id:
            return
        if lapsed:
            # Ending a lapsed turn still acks, so the handler's work is not wasted.
            log.warning("The lease of @%s lapsed. Its handler carries on.", self.agent.handle)
        else:
            self._schedule_renewal()

    def ended(self) -> None:
        self._begun = None
        self.agent._turn_id = ""
        self._mail.forget_held()

    def forget_stream(self) -> None:
        """A turn carries on; whatever else was offered will be offered again."""
        self._mail.forget_held()

    def cancel(self, turn_id: str, *, is_paused: bool) -> None:
        """A person has cancelled that turn or, with none, whichever is running."""
        self._cancelled_id = turn_id
        if is_paused:
            self._mail.forget_held()
        if is_paused or turn_id in ("", self.agent._turn_id):
            self._cancel_turn()

    def _cancel_turn(self) -> None:
        if self._turn is None or self._is_cancelled:
            return
        self._is_cancelled = True
        self.begin()  # Or Compass would not know what it took.
        if self.handler_task is None:
            self._end(handled=False)
        else:
            self._cancel_handler(self.handler_task)

    def interrupt(self) -> None:
        """Stop for good. A handler is cancelled, which does not count against its messages."""
        self.retiring = True
        if self.handler_task is not None and not self._interrupted:
            self._interrupted = True
            self._cancel_handler(self.handler_task)

    def _cancel_handler(self, task: asyncio.Task[None]) -> None:
        task.cancel()
        task.add_done_callback(self._end_if_never_run)

    def _end_if_never_run(self, task: asyncio.Task[None]) -> None:
        if self.handler_task is task:
            self._end(handled=False)

    def let_go(self) -> None:
        """The agent is detached, so nothing more will be confirmed."""
        self.interrupt()
        if self._begun is not None:
            self._begun.set()
        if self._turn is not None and self.handler_task is None:
            self._end(handled=False)

    def take_steers(self, turn: Turn, most: int | None) -> list[Delivery]:
        # A task that outlives its turn must not take the steers of a later one.
        steers = self._mail.take_steers(most) if turn is self._turn else []
        if steers and self._begun is not None:
            self._renew(tuple(steer.id for steer in steers))
        return steers

    def take_answers(self, turn: Turn, message_ids: Iterable[str]) -> None:
        if turn is self._turn:
            self._mail.take_answers(message_ids)
        elif not self.agent._gone.is_set():
            self._send_queue.submit(Action(ACK, tuple(message_ids)), [self.agent._slot])

    def withhold_ack(self, message_id: str) -> None:
        self._mail.withhold_ack(message_id)

    def _start_handler(self, turn: Turn) -> None:
        self.started_at = monotonic()
        self.handler_task = self.loop.create_task(self._handle(turn), context=self._context.copy())

    async def _handle(self, turn: Turn) -> None:
        self.started_at = monotonic()
        try:
            # A lambda may have done its work already, which must not be taken for a failure.
            if isawaitable(work := self._handler(turn)):
                await work
        except GeneratorExit:
            raise
        except BaseException as error:
            is_blameless = self._interrupted or self._is_cancelled
            self._end(handled=False, failure="" if is_blameless else self._report(error))
            if not isinstance(error, Exception):
                raise
        else:
            self._end(handled=not self._is_cancelled)

    def _report(self, error: BaseException) -> str:
        is_cancelled = isinstance(error, asyncio.CancelledError)
        log.error(
            "The handler of @%s failed. Its messages will come again.",
            self.agent.handle,
            exc_info=None if is_cancelled else error,
        )
        return "Cancelled" if is_cancelled else storable(f"{type(error).__name__}: {error}")

    def _end(self, *, handled: bool, failure: str = "") -> None:
        agent, mail = self.agent, self._mail
        was_long = monotonic() - self.started_at > _BLOCKED_SECONDS
        self._blocks_loop = was_long and (self._blocks_loop or not agent._turn_id)
        if failure:
            self.begin()
        self._turn = self.handler_task = None
        cancelled, self._is_cancelled = self._is_cancelled, False
        acks = mail.finish_turn(handled=handled, failed=bool(failure))
        if self._begun is not None:
            if self._renewal is not None:
                self._renewal.cancel()
            interrupted = not (handled or failure)
            how = bool(failure), failure, interrupted, cancelled
            self._submit_for_turn(Action(END_TURN, acks, 0, *how))
        elif acks and not agent._gone.is_set():
            self._quick_turns += 1
            is_awaited = mail.is_ack_awaited(len(acks), agent._max_messages, agent._max_bytes)
            self._send_queue.ack(acks, agent._slot, at_once=is_awaited)
        self._on_free(self, self._begun is None and mail.has_mail())

    def _schedule_renewal(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
        # A third, so that the lease outlasts an outage of nearly twice as long.
        self._renewal = self.loop.call_later(self._lease_seconds / 3, self._renew)

    def _renew(self, taking: tuple[str, ...] = ()) -> None:
        self._submit_for_turn(Action(RENEW_TURN, taking, self._lease_seconds))

    def _submit_for_turn(self, action: Action) -> None:
        if not self.agent._turn_id:
            self._deferred.append(action)
        elif not self.agent._gone.is_set():
            self._send_queue.submit(action, [self.agent._slot], [self.agent._turn_id])
