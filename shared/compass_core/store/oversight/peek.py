"""A look into an agent's inbox that leaves no trace."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.errors import InvalidArgument
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import Budget, Offer
from compass_core.rules.handles import unknown_handles
from compass_core.store.base import accounts
from compass_core.store.delivery.fetch import load_and_choose, rereading
from compass_core.store.delivery.inboxes import load_inboxes
from compass_core.store.oversight import parking
from compass_core.store.turns import turns


class Peeked(NamedTuple):
    offer: Offer
    parked: int
    paused: bool
    turn_began_at_unix_ms: int


@rereading
def peek(conn: Connection, caller: Caller, typed: str, budget: Budget) -> Peeked:
    if not (typed or caller.is_agent):
        raise InvalidArgument("Only agents have an inbox. Set agent_handle to one of yours.")
    agent_id = accounts.own_agent_id(conn, caller, typed) or caller.id
    # Its owner is in every channel that it is in; its siblings are not.
    if caller.is_agent and agent_id != caller.id:
        raise unknown_handles([typed], "agent of yours")
    _, (inbox,) = load_inboxes(conn, [agent_id])
    mailbox = Mailbox(budget)
    mailbox.load(inbox)
    mailbox.lift_holds()
    offer = load_and_choose(conn, mailbox.request_mail(), {})
    began_at = turns.open_since(conn, agent_id)
    began_at_ms = int(began_at.timestamp() * 1000) if began_at else 0
    return Peeked(offer, parking.count_parked(conn, agent_id), inbox.paused, began_at_ms)
