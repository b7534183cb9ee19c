"""Which stream, on which API node, has each agent."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.mail import positions
from compass_core.store.base import presence
from compass_core.store.delivery import inboxes
from compass_core.store.turns.turns import TurnOutcome, end_turns, open_turns

_SQL = load_queries(__file__)


# What a node keeps back because of the agent or its stream, and so has not missed.
HeldBack = Literal["delivers", "all"] | None


class Claim(NamedTuple):
    agent_id: str
    reader_id: str
    reconnect: bool
    # The open turn that the reader carries on with.
    turn_id: str
    # Counts this reader's attaches, which a frozen node can deliver out of order.
    attempt: int = 0


class Report(NamedTuple):
    agent_id: str
    epoch: int
    attached: bool
    # By channel. The sweeper takes any other mail that has been owed for a while to be missed.
    unacked: Mapping[str, positions.Positions]
    offer_marks: Sequence[tuple[str, int, int]]
    held_back: HeldBack = None


class Displacement(NamedTuple):
    workspace_id: str
    agent_id: str
    epoch: int


def attach(conn: Connection, node_id: str, claims: Sequence[Claim]) -> list[int | None]:
    """The new epoch for each claim, or None where a newer reader has the agent."""
    # Of two claims on one agent the later wins, but a reconnect never beats a fresh start.
    current = sorted(_last_attempts(claims), key=lambda claim: not claim.reconnect)
    winners = {claim.agent_id: claim for claim in current}
    rows = _SQL["Attach"].rows(
        conn, node_id=node_id, claims=json_rows([claim._asdict() for claim in winners.values()])
    )
    epochs = {row.agent_id: row.epoch for row in rows}
    orphaned = {
        agent_id: turn_id
        for agent_id, turn_id in open_turns(conn, epochs).items()
        if turn_id != winners[agent_id].turn_id
    }
    for reconnect, outcome in (True, TurnOutcome.INTERRUPTED), (False, TurnOutcome.ABANDONED):
        if turns := {a: turn for a, turn in orphaned.items() if winners[a].reconnect == reconnect}:
            end_turns(conn, turns, outcome)
    presence.refresh(conn, epochs)
    return [epochs.get(c.agent_id) if winners[c.agent_id] is c else None for c in claims]


def _last_attempts(claims: Sequence[Claim]) -> list[Claim]:
    last = {(c.agent_id, c.reader_id): c.attempt for c in sorted(claims, key=lambda c: c.attempt)}
    return [claim for claim in claims if claim.attempt == last[claim.agent_id, claim.reader_id]]


def record_reports(conn: Connection, reports: Sequence[Report]) -> None:
    """Store what readers say of themselves, unless their agents have attached again since."""
    if marks := [(report.agent_id, *mark) for report in reports for mark in report.offer_marks]:
        inboxes.record_offers(conn, marks)
    latest = {
        report.agent_id: {
            "epoch": report.epoch,
            "attached": report.attached,
            "held_back": report.held_back,
            "unacked": {channel: positions.show(out) for channel, out in report.unacked.items()},
        }
        for report in sorted(reports, key=lambda report: report.epoch)
    }
    _SQL["ReportIfCurrent"].run(conn, agent_ids=id_array(latest), reports=json_rows(latest))
    presence.refresh(conn, [report.agent_id for report in reports if not report.attached])


def record_stalls(conn: Connection, agent_ids: Collection[str], stalls: Mapping[str, str]) -> None:
    """Of these agents, those in `stalls` wait for that mail. A stall lasts while it is the same."""
    before = dict(_SQL["StalledReaders"].rows(conn))
    changed = {each: stalls.get(each) for each in agent_ids if stalls.get(each) != before.get(each)}
    if changed:
        _SQL["RecordStalls"].run(conn, agent_ids=id_array(changed), stalls=json_rows(changed))


def keep_node_alive(conn: Connection, node_id: str, seconds: float) -> list[Displacement]:
    """The node's readers count as listening for this much longer, apart from those returned."""
    _SQL["KeepNodeAlive"].run(conn, node_id=node_id, seconds=seconds)
    return [Displacement(*row) for row in _SQL["TakeDisplacements"].rows(conn, node_id=node_id)]
