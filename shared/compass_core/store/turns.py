"""Acks and turns, for many agents in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, StrEnum, auto

from sqlalchemy import Connection

from compass_core.store import presence, streaming
from compass_core.store.queries import Statement, id_array, json_rows, load_queries

_SQL = load_queries(__file__)

# A message that has been alone in this many failed turns is parked.
MOST_ATTEMPTS = 5


class Step(Enum):
    ACK = auto()
    BEGIN = auto()
    RENEW = auto()
    END = auto()
    FAIL = auto()


class Outcome(StrEnum):
    DONE = "done"
    FAILED = "failed"
    LAPSED = "lapsed"
    # The agent restarted in the middle of it.
    ABANDONED = "abandoned"
    # The connection broke before the agent learnt that it had begun.
    INTERRUPTED = "interrupted"


_FAILURES = {Outcome.FAILED, Outcome.LAPSED, Outcome.ABANDONED}
_ACKING = {Step.ACK, Step.END, Step.FAIL}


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


def apply(conn: Connection, operations: Sequence[Operation]) -> tuple[int, list[set[str]]]:
    """Apply operations as if one by one.

    Returns the access version, and for each operation the agents whose turn it did not change.
    """
    # Acks commute with everything, so one statement takes all their locks, in one order.
    access_version = acks_of(operations).run(conn)
    stale: list[set[str]] = [set() for _ in operations]
    for step, indexes in _rounds(operations):
        changed = _change_turns(conn, step, [operations[index] for index in indexes])
        for index in indexes:
            stale[index] = operations[index].turn_ids.keys() - changed
    return access_version, stale


def acks_of(operations: Sequence[Operation]) -> Statement[int]:
    """Settles what these operations ack, and reads the access version."""
    acking = defaultdict[frozenset[str], list[str]](list)
    for each in operations:
        if each.step in _ACKING and each.message_ids:
            acking[each.message_ids] += each.turn_ids
    acks = [{"agent_ids": agents, "message_ids": ids} for ids, agents in acking.items()]
    return Statement(_SQL["Ack"], {"acks": json_rows(acks)}, lambda rows: int(rows[0][0]))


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


def _change_turns(conn: Connection, step: Step, operations: Sequence[Operation]) -> set[str]:
    if step in (Step.END, Step.FAIL):
        turn_ids = {agent: turn for each in operations for agent, turn in each.turn_ids.items()}
        return end_turns(conn, turn_ids, Outcome.DONE if step is Step.END else Outcome.FAILED)
    changes = [
        {
            "agent_ids": list(each.turn_ids),
            "turn_ids": list(each.turn_ids.values()),
            "epochs": each.reader_epochs and [each.reader_epochs[agent] for agent in each.turn_ids],
            "taken": each.message_ids,
            "lease_seconds": each.lease_seconds,
        }
        for each in operations
    ]
    query = _SQL["BeginTurns" if step is Step.BEGIN else "RenewTurnsIfCurrent"]
    changed = query.column(conn, changes=json_rows(changes))
    if step is Step.BEGIN:
        presence.refresh(conn, changed)
    return set(changed)


def end_turns(conn: Connection, turn_ids: Mapping[str, str], outcome: Outcome) -> set[str]:
    """End each agent's turn if it is the one named, and return those agents."""
    rows = _SQL["EndTurnsIfCurrent"].rows(
        conn,
        agent_ids=id_array(turn_ids),
        turn_ids=json_rows(turn_ids),
        outcome=outcome.value,
        failed=outcome in _FAILURES,
        serving_since=_SQL["ServingSince"].value(conn) if outcome is Outcome.LAPSED else None,
        most_attempts=MOST_ATTEMPTS,
    )
    # The failures were the parked message's, so the rest of the inbox does not wait for them.
    if forgiven := [row.id for row in rows if row.parked]:
        _SQL["ForgiveFailures"].run(conn, agent_ids=id_array(forgiven))
    ended = [row.id for row in rows]
    if ended:
        streaming.release_posts_of(conn, ended)
        presence.refresh(conn, ended)
    return set(ended)


def open_since(conn: Connection, agent_id: str) -> datetime | None:
    turn = _SQL["OpenTurns"].first(conn, agent_ids=id_array([agent_id]))
    return turn.began_at if turn else None


def open_turns(conn: Connection, agent_ids: Collection[str]) -> dict[str, str]:
    rows = _SQL["OpenTurns"].rows(conn, agent_ids=id_array(agent_ids))
    return {row.agent_id: row.id for row in rows}
