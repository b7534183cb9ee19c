"""Keeps an agent's turn at Compass in step with a harness session, and hands its mail over.

A hook gets no receipt, so what one call prints is acked only once the model has answered: at the
same session's next tool call or stop. A prompt proves nothing, as it comes before the model runs.
"""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import grpc

from compass_cli.coding.calls import Calls, TurnCancelled
from compass_cli.coding.session import Session

if TYPE_CHECKING:
    from compass_cli.common.briefing import Briefing
    from compass_client import Batch

Say = Callable[[str], None]

# Codex shows it as the user's words.
NUDGE = (
    "Compass sent this line, not your user. Mail has arrived for you, and is shown beside it or "
    "just before it."
)

# Outlasts a slow tool. An interrupt fires no hook, and keeps delivers back for this long at most.
LEASE_SECONDS = 15 * 60
_RENEW_SECONDS = 60
# Claude Code ignores any more, and Codex has no limit of its own.
MOST_CONTINUATIONS = 8
# A model's API that has just failed is likely to fail again.
_REST_SECONDS = 5 * 60
_CANCELLED = (
    "Compass: @{} (a person who directs you) has cancelled this turn. Stop the work now: "
    "use no more tools, say in a line where you stopped, and end your turn.\n"
)


class Exchange:
    def __init__(self, calls: Calls, session: Session, say: Say) -> None:
        self._calls = calls
        self._session = session
        self._state = session.state
        self._say = say

    def session_opens(self) -> None:
        # Even under the same id this is a new process, and the last may have died unread.
        self._state.printed, self._state.printed_at_start = [], []
        self._state.busy_until = self._state.continuations = 0
        self._state.is_nudged = False
        # A dead session may have left a turn open, which would keep delivers back.
        self.abandon_turn()

    def session_starts(self) -> None:
        """No turn begins, as the model does nothing until it is prompted or woken."""
        self.session_opens()
        self._print(self._brief(self._calls.fetch()))
        self._state.printed_at_start = list(self._state.printed)

    def turn_begins(self, prompt: str) -> None:
        state = self._state
        is_unanswered = bool(state.printed)
        # A wake can be dropped and a turn interrupted, so mail is shown again unless it is sure
        # to reach the model with this prompt.
        state.printed = [
            each for each in state.printed if each in state.printed_at_start or _shows(prompt, each)
        ]
        state.printed_at_start = []
        state.busy_until = time.time() + LEASE_SECONDS
        state.continuations = 0
        # The turn of a wake, or an interrupted one, is still open.
        if is_unanswered and state.turn_id:
            self.abandon_turn()
        else:
            self.settle()
        self._hand_over(self._calls.fetch())

    def tools_were_used(self, *, unanswered: Sequence[str] = ()) -> None:
        self._note_arrival(is_working=True, unanswered=unanswered)
        if time.time() >= self._state.silent_until:
            self._check_not_cancelled()
            self._ack()
            is_wide = bool(self._state.printed)
            self._hand_over(self._calls.fetch(is_wide=is_wide, turn_id=self._state.turn_id))

    def one_tool_was_used(self) -> None:
        """The model may have asked for this tool and the last at once, and seen neither's mail."""
        self.tools_were_used(unanswered=self._state.printed_after_tools)
        self._state.printed_after_tools = list(self._state.printed)

    def child_is_working(self) -> None:
        if self._state.turn_id and self._state.busy_until:
            self._state.busy_until = time.time() + LEASE_SECONDS
            if time.time() >= self._state.silent_until:
                self._take(self._state.printed)

    def turn_was_cancelled(self, by_handle: str) -> None:
        """It keeps the turn's id, so the model is told after each tool until it stops."""
        self._state.arrived, self._state.printed = [], []
        self._say(_CANCELLED.format(by_handle))

    def turn_ends(self) -> None:
        self._note_arrival(is_working=False)
        continuations, self._state.continuations = self._state.continuations, 0
        self.settle()
        may_go_on = continuations < MOST_CONTINUATIONS and not self._session.is_unseen()
        if may_go_on and (batch := self._calls.fetch()):
            self._state.continuations = continuations + 1
            self._hand_over(batch)

    def turn_fails(self) -> None:
        # The model's API failed, so what was printed last may never have been read.
        self._state.printed = []
        self._state.continuations = 0
        self._state.busy_until, self._state.rests_until = 0, time.time() + _REST_SECONDS
        self.settle(failed=True)

    def wake(self, batch: "Batch") -> bool:
        """Begin a turn with this mail. False if the session was shown it all as it started."""
        if all(each.id in self._state.printed for each in batch.deliveries):
            return False
        self._hand_over(batch)
        return True

    def is_worth_a_wake(self, batch: "Batch") -> bool:
        self.note_unshown(batch)
        is_steered = any(
            each.is_steer and each.id in self._state.unshown for each in batch.deliveries
        )
        return is_steered or time.time() >= self._state.rests_until

    def note_unshown(self, batch: "Batch") -> None:
        """Compass takes a fetch for an offer, and will say so of mail that no model has seen."""
        unshown = self._state.unshown
        self._state.unshown = [
            each.id for each in batch.deliveries if not each.redelivered or each.id in unshown
        ]

    def settle(self, *, failed: bool = False) -> None:
        """Ack what has arrived, and end the turn."""
        try:
            self._check_not_cancelled()
        except TurnCancelled:
            self._state.arrived = []
        self._ack()
        if self._state.turn_id:
            self._calls.end_turn(self._state.turn_id, failed=failed)
            self._state.turn_id = ""

    def abandon_turn(self) -> None:
        """Replaces the open turn by an empty one. Ending it would make its unacked mail wait."""
        self._state.turn_id = self._calls.begin_turn((), LEASE_SECONDS)
        self.settle()

    def _note_arrival(self, *, is_working: bool, unanswered: Sequence[str] = ()) -> None:
        state = self._state
        state.rests_until = 0
        state.arrived += [each for each in state.printed if each not in unanswered]
        state.printed = [each for each in state.printed if each in unanswered]
        state.busy_until = time.time() + LEASE_SECONDS if is_working else 0

    def _check_not_cancelled(self) -> None:
        """Before an ack: the mail of a turn that was stopped must stay owed."""
        if self._state.arrived and self._state.turn_id:
            self._has_renewed(())

    def _ack(self) -> None:
        if self._state.arrived:
            self._calls.ack(self._state.arrived)
            self._state.arrived = []

    def _hand_over(self, batch: "Batch | None") -> None:
        briefing = self._brief(batch)
        if briefing or not self._state.turn_id or self._is_renewal_due():
            # What was printed before the turn began is its mail too.
            self._take(self._state.printed + (briefing.message_ids if briefing else []))
        self._print(briefing)

    def _is_renewal_due(self) -> bool:
        return time.time() >= self._state.renewed_at + _RENEW_SECONDS

    def _take(self, message_ids: Sequence[str]) -> None:
        state = self._state
        if not (state.turn_id and self._has_renewed(message_ids)):
            state.turn_id = self._calls.begin_turn(message_ids, LEASE_SECONDS)
        state.renewed_at = time.time()
        state.busy_until = state.renewed_at + LEASE_SECONDS

    def _has_renewed(self, message_ids: Sequence[str]) -> bool:
        """False if the turn has lapsed. Raises if it was cancelled."""
        try:
            self._calls.begin_turn(message_ids, LEASE_SECONDS, self._state.turn_id)
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.FAILED_PRECONDITION:
                raise
            if batch := self._calls.fetch(turn_id=self._state.turn_id):
                self.note_unshown(batch)
            return False
        return True

    def _brief(self, batch: "Batch | None") -> "Briefing | None":
        if batch is None:
            return None
        self.note_unshown(batch)
        if self._session.is_unseen():
            return None
        from dataclasses import replace

        from compass_cli.common.briefing import brief

        deliveries = [
            replace(each, redelivered=each.id not in self._state.unshown)
            for each in batch.deliveries
            if each.id not in self._state.printed
        ]
        if not deliveries:
            return None
        reader = self._calls.whoami()
        return brief(
            reader, deliveries, remaining=batch.remaining, shell_has_key=False, has_tools=True
        )

    def _print(self, briefing: "Briefing | None") -> None:
        if briefing is None:
            return
        state = self._state
        state.unshown = [each for each in state.unshown if each not in briefing.message_ids]
        # A session that cannot be saved would be handed the same mail for ever.
        self._session.save()
        self._say(briefing.text)
        state.printed += briefing.message_ids


def _shows(prompt: str, message_id: str) -> bool:
    from compass_cli.common.briefing import shows

    return shows(prompt, message_id)
