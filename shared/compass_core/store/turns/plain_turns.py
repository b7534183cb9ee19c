"""The usual acks and turn changes, as statements that can all be sent at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from compass_core.db.queries import Statement
from compass_core.store.turns import turns
from compass_core.store.turns.turns import ENDINGS, Committed, Operation, Step


class PlainTurns:
    """Of an ending, it does nothing for an agent whose turn needs more than to be closed.

    Nor does it begin a turn that a limit counts.
    """

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._operations = operations
        by_step = {step: [each for each in operations if each.step is step] for step in Step}
        # Ends go first, since their acks depend on them.
        self.statements: list[Statement[Any]] = [
            *([turns.plain_ends(ends)] if (ends := by_step[Step.END]) else []),
            turns.acks_of(by_step[Step.ACK], if_done=ends),
        ]
        self._acks_at = len(self.statements) - 1
        self.statements += [
            turns.begins_or_renewals(step, by_step[step])
            for step in (Step.BEGIN, Step.RENEW)
            if by_step[step]
        ]

    @staticmethod
    def suits(operations: Sequence[Operation]) -> bool:
        """Not if an agent's turn changes twice, or if none of it is plain."""
        changes = [each.turn_ids for each in operations if each.step is not Step.ACK]
        return sum(map(len, changes)) == len(set[str]().union(*changes)) and any(
            each.step is Step.END or each.step not in ENDINGS for each in operations
        )

    def read(self, results: list[Any]) -> tuple[list[Committed], dict[int, Operation]]:
        """What each operation did, and by its index what is left of it for `turns.apply`."""
        access_version = results.pop(self._acks_at)
        changed = set[str]().union(*results)
        committed, left = [], {}
        for index, each in enumerate(self._operations):
            unchanged = set() if each.step is Step.ACK else each.turn_ids.keys() - changed
            committed.append(Committed(access_version, unchanged))
            if unchanged and each.step is not Step.RENEW:
                turn_ids = {agent_id: each.turn_ids[agent_id] for agent_id in unchanged}
                left[index] = replace(each, turn_ids=turn_ids)
        return committed, left
