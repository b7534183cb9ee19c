"""A person's cancelling of one turn, or stopping of many agents."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller
from compass_core.store.agents import overseen
from compass_core.store.oversight import parking, pauses
from compass_core.store.turns import cancellations, turns


class Cancelled(NamedTuple):
    agent_ids: Sequence[str]
    turns: int
    messages: int


def cancel_turn(conn: Connection, caller: Caller, request: pb.CancelTurnRequest) -> Cancelled:
    agent = overseen.one(conn, caller, request.agent_handle, "cancel")
    cancelled = _cancel(conn, caller, [agent.id], "discard" if request.drop else "park")
    parking.settle_parked(conn, cancelled.messages, agent.id)
    return cancelled


def stop_agents(conn: Connection, caller: Caller, request: pb.StopAgentsRequest) -> Cancelled:
    agent_ids = overseen.chosen(
        conn, caller, request.agent_handle, "stop", subtree=True, everyone=request.all
    )
    pauses.pause_as_stopped(conn, agent_ids)
    return _cancel(conn, caller, agent_ids, "keep")


def _cancel(
    conn: Connection, caller: Caller, agent_ids: Sequence[str], fate: cancellations.Fate
) -> Cancelled:
    running = turns.open_turns(conn, agent_ids)
    ended = turns.end_turns(conn, running, turns.TurnOutcome.INTERRUPTED)
    turn_ids = {agent_id: running[agent_id] for agent_id in ended}
    cancellations.record(conn, agent_ids, turn_ids, fate, caller.handle)
    return Cancelled(agent_ids, len(ended), cancellations.put_mail_aside(conn, ended))
