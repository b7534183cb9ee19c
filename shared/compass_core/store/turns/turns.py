"""Acks and turns, for many agents in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, Statement, id_array, json_rows, load_queries
from compass_core.store.base import spending
from compass_core.store.messages import streaming
from compass_core.store.turns import cancellations, setbacks

_SQL = load_queries(__file__)

_MOST_REASON_CHARACTERS = 256


class Step(Enum):
    ACK = auto()
    BEGIN = auto()
    RENEW = auto()
    END = auto()
    FAIL = auto()
    INTERRUPT = auto()
    CANCEL = auto()


class TurnOutcome(StrEnum):
    DONE = "done"
    FAILED = "failed"
    LAPSED = "lapsed"
    # The agent restarted in the middle of it.
    ABANDONED = "abandoned"
    # It was cancelled, its agent shut down, or that never learnt that it had begun.
    INTERRUPTED = "interrupted"


ENDINGS = {
    Step.END: TurnOutcome.DONE,
    Step.FAIL: TurnOutcome.FAILED,
    Step.INTERRUPT: TurnOutcome.INTERRUPTED,
    Step.CANCEL: TurnOutcome.INTERRUPTED,
}
_ACKING = {Step.ACK, *ENDINGS}
_ERRORS = {
    TurnOutcome.DONE: "The turn ended without acking it.",
    TurnOutcome.FAILED: "",
    TurnOutcome.LAPSED: "The turn's lease lapsed.",
    TurnOutcome.ABANDONED: "The agent restarted in the middle of the turn.",
}


@dataclass(frozen=True, slots=True)
class Operation:
    step: Step
    # By agent id: the turn to begin, renew or end. NO_ID for an ack.
    turn_ids: Mapping[str, str]
    # Those to ack, or those that the turn takes.
    message_ids: frozenset[str]
    lease_seconds: int = 0
    # For a BEGIN on a stream, by agent id: a displaced reader must not replace the new one's turn.
    reader_epochs: Mapping[str, int] | None = None
    # The node has just handed every agent all that the turn takes, which saves checking that.
    is_handed: bool = False
    # For a FAIL.
    reason: str = ""


class Committed(NamedTuple):
    access_version: int
    # The agents whose turn the operation did not change.
    stale: set[str]
    # Those whose turn it ended, and who may now have other mail to try again than before.
    reviewed: Collection[str] = ()


def apply(conn: Connection, operations: Sequence[Operation]) -> list[Committed]:
    """Apply operations as if one by one."""
    # Acks commute with everything, so one statement takes all their locks, in one order.
    access_version = acks_of(operations).run(conn)
    results = [Committed(access_version, set())] * len(operations)
    for step, indexes in _rounds(operations):
        some = [operations[index] for index in indexes]
        if step in ENDINGS:
            changed, reviewed = _end(conn, some, ENDINGS[step])
            if step is Step.CANCEL:
                cancellations.put_mail_aside(conn, changed)
        else:
            changed, reviewed = begins_or_renewals(step, some, counted_too=True).run(conn), set()
            if step is Step.BEGIN and spending.charge(conn, changed, {"turns": 1}):
                access_version = acks_of(()).run(conn)
        for index, each in zip(indexes, some, strict=True):
            results[index] = Committed(access_version, each.turn_ids.keys() - changed, reviewed)
    return results


def acks_of(operations: Sequence[Operation], if_done: Sequence[Operation] = ()) -> Statement[int]:
    """Settles what these operations ack, and reads the access version.

    The acks of `if_done` count only for an agent whose turn has ended well.
    """
    acking = defaultdict[frozenset[str], list[str]](list)
    ending = defaultdict[frozenset[str], dict[str, str]](dict)
    for each in operations:
        if each.step in _ACKING and each.message_ids:
            acking[each.message_ids] += each.turn_ids
    for each in if_done:
        if each.message_ids:
            ending[each.message_ids] |= each.turn_ids
    acks = [{"agent_ids": agents, "message_ids": ids} for ids, agents in acking.items()] + [
        {"agent_ids": list(turn_ids), "turn_ids": list(turn_ids.values()), "message_ids": ids}
        for ids, turn_ids in ending.items()
    ]
    query = _SQL["Ack" if acks else "AccessVersion"]
    return Statement(query, {"acks": json_rows(acks)}, lambda rows: int(rows[0][0]))


def _rounds(operations: Sequence[Operation]) -> list[tuple[Step, list[int]]]:
    """Group turn changes into statements that each touch an agent once, keeping its order."""
    last_round: dict[str, int] = {}
    rounds: dict[tuple[int, Step], list[int]] = defaultdict(list)
    for index, operation in enumerate(operations):
        if operation.step is not Step.ACK and operation.turn_ids:
            number = 1 + max(last_round.get(agent_id, 0) for agent_id in operation.turn_ids)
            last_round.update(dict.fromkeys(operation.turn_ids, number))
            rounds[number, operation.step].append(index)
    return [(key[1], rounds[key]) for key in sorted(rounds, key=lambda key: key[0])]


def begins_or_renewals(
    step: Step, operations: Sequence[Operation], *, counted_too: bool = False
) -> Statement[set[str]]:
    """Gives the agents whose turn it changed. It may leave the turns that a limit counts."""
    changes = [
        {
            "agent_ids": list(each.turn_ids),
            "turn_ids": list(each.turn_ids.values()),
            "epochs": each.reader_epochs and [each.reader_epochs[agent] for agent in each.turn_ids],
            "taken": sorted(each.message_ids),
            "is_handed": each.is_handed,
            "lease_seconds": each.lease_seconds,
        }
        for each in operations
    ]
    given = {"changes": json_rows(changes)}
    if step is Step.BEGIN:
        return Statement(_SQL["BeginTurns"], {**given, "counted_too": counted_too}, _agent_ids)
    return Statement(_SQL["RenewTurnsIfCurrent"], given, _agent_ids)


def plain_ends(operations: Sequence[Operation]) -> Statement[set[str]]:
    """Ends as done the turns that leave nothing to review or release, and gives their agents."""
    return Statement(_SQL["EndPlainTurns"], _ends(operations), _agent_ids)


def _agent_ids(rows: Sequence[AnyRow]) -> set[str]:
    return {row[0] for row in rows}


def _ends(operations: Sequence[Operation]) -> dict[str, object]:
    acks: dict[frozenset[str], int] = {}
    ends: dict[str, tuple[str, int]] = {}
    for each in operations:
        index = acks.setdefault(each.message_ids, len(acks) + 1)
        ends |= {agent_id: (turn_id, index) for agent_id, turn_id in each.turn_ids.items()}
    return {
        "agent_ids": id_array(ends),
        "ends": json_rows(ends),
        # Nearly every turn acks just what it took. Both are sorted, so that is cheap to see.
        "acks": [id_array(sorted(ids)) for ids in acks],
    }


def end_turns(conn: Connection, turn_ids: Mapping[str, str], outcome: TurnOutcome) -> set[str]:
    """End each agent's turn if it is the one named, and return those agents."""
    return _end(conn, [Operation(Step.END, turn_ids, frozenset())], outcome)[0]


def _end(
    conn: Connection, operations: Sequence[Operation], outcome: TurnOutcome
) -> tuple[set[str], set[str]]:
    """The agents whose turn was ended, and those of them whose turn needed a review."""
    reasons = {agent_id: each.reason for each in operations for agent_id in each.turn_ids}
    rows = _SQL["EndTurnsIfCurrent"].rows(conn, **_ends(operations), outcome=outcome.value)
    is_done = outcome is TurnOutcome.DONE
    errors = {
        agent_id: reasons[agent_id][:_MOST_REASON_CHARACTERS].replace("\0", " ") or _ERRORS[outcome]
        for agent_id, is_plain in rows
        if outcome in _ERRORS and not (is_done and is_plain)
    }
    if errors:
        setbacks.review_turns(
            conn, errors, failed=not is_done, lapsed=outcome is TurnOutcome.LAPSED
        )
    if ended := {row.agent_id for row in rows}:
        (streaming.finish_posts_of if is_done else streaming.interrupt_posts_of)(conn, ended)
    return ended, set(errors)


def open_since(conn: Connection, agent_id: str) -> datetime | None:
    turn = _SQL["OpenTurns"].first(conn, agent_ids=id_array([agent_id]))
    return turn.began_at if turn else None


def open_turns(conn: Connection, agent_ids: Collection[str]) -> dict[str, str]:
    rows = _SQL["OpenTurns"].rows(conn, agent_ids=id_array(agent_ids))
    return {row.agent_id: row.id for row in rows}
