"""A batch for each of some Fetches, straight from the database."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.mail import positions
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import NO_OFFER, BatchRequest, Budget, MissingMessages, Offer, choose
from compass_core.mail.pending_mail import by_channel
from compass_core.mail.records import EncodedMessage, Inbox, LogPosition
from compass_core.mail.retries import seconds_until_due
from compass_core.rules.jobs import Taker
from compass_core.settings import MIB
from compass_core.store.base import presence
from compass_core.store.base.access import Credential, authenticate
from compass_core.store.delivery.inboxes import (
    OfferMark,
    agents_with_mail_due,
    load_inboxes,
    record_offers,
)
from compass_core.store.messages.encoded_messages import load_encoded
from compass_core.store.routing import causes
from compass_core.store.work import dealing

P = ParamSpec("P")
T = TypeVar("T")

_REREADS = 5
_MOST_OFFERED_BYTES = 8 * MIB


class Request(NamedTuple):
    caller: Caller
    budget: Budget
    with_pins: bool
    most_jobs: int = 0
    # The turn that it is working in.
    turn_id: str = ""


class Fetched(NamedTuple):
    # As the key stands after the mail was read. None if it is no longer valid.
    caller: Caller | None
    offer: Offer = NO_OFFER
    pins: Offer = NO_OFFER
    backoff_seconds: float = 0
    is_busy: bool = False
    cancelled_by: str = ""


def rereading(read: Callable[P, T]) -> Callable[P, T]:
    """Start again if retention removes a message between an inbox and its messages being read."""

    @wraps(read)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_REREADS):
            with suppress(MissingMessages):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return attempt


@rereading
def fetch(conn: Connection, requests: Sequence[Request]) -> list[Fetched | None]:
    """None for those that would have made it too much work. Ask again for them."""
    inboxes, callers = _read(conn, requests)
    takers = {
        each.caller.id: taker
        for each in requests
        if Credential.of(each.caller) in callers and (taker := _taker(each, inboxes))
    }
    if any(dealing.deal(conn, list(takers.values()), by_fetch=True).jobs.values()):
        inboxes, callers = _read(conn, requests)

    answers: list[Fetched | None] = []
    messages: dict[LogPosition, EncodedMessage] = {}
    marks: list[OfferMark] = []
    reading: list[dict[str, str]] = []
    polling, offered_bytes = set(), 0
    for request in requests:
        caller, inbox = callers.get(Credential.of(request.caller)), inboxes.get(request.caller.id)
        if caller is None or caller.workspace_id != request.caller.workspace_id:
            answers.append(Fetched(caller))
        elif inbox is None or offered_bytes >= _MOST_OFFERED_BYTES:
            answers.append(None)
        else:
            fetched = _choose(conn, request._replace(caller=caller), inbox, messages, marks)
            answers.append(fetched)
            polling.add(caller.id)
            reading += () if inbox.turn_open else _lanes_of(caller.id, fetched.offer)
            offered_bytes += fetched.offer.steers.size + fetched.offer.delivers.size
            offered_bytes += fetched.pins.delivers.size
    if marks:
        record_offers(conn, marks)
    if reading:
        causes.note_reading(conn, reading)
    presence.note_polls(conn, polling)
    return answers


def _read(
    conn: Connection, requests: Sequence[Request]
) -> tuple[dict[str, Inbox], Mapping[Credential, Caller]]:
    agent_ids = dict.fromkeys(each.caller.id for each in requests)
    with_pins = [each.caller.id for each in requests if each.with_pins]
    inboxes = {each.agent_id: each for each in load_inboxes(conn, list(agent_ids), with_pins)[1]}
    # Afterwards, so that nothing routed after a revocation can be in an inbox.
    return inboxes, authenticate(conn, list({Credential.of(each.caller) for each in requests}))


def _taker(request: Request, inboxes: Mapping[str, Inbox]) -> Taker | None:
    inbox = inboxes.get(request.caller.id)
    if inbox is None or not inbox.queue_ids:
        return None
    mailbox = Mailbox(request.budget, most_jobs=request.most_jobs)
    mailbox.load(inbox)
    return mailbox.as_taker(inbox.agent_id) if mailbox.is_free() else None


def _lanes_of(agent_id: str, offer: Offer) -> list[dict[str, str]]:
    lanes = by_channel(each.location for each in offer.steers.messages + offer.delivers.messages)
    return [
        {"agent_id": agent_id, "channel_id": channel_id, "positions": positions.show(some)}
        for channel_id, some in lanes.items()
    ]


def _choose(
    conn: Connection,
    request: Request,
    inbox: Inbox,
    messages: dict[LogPosition, EncodedMessage],
    marks: list[OfferMark],
) -> Fetched:
    caller, budget, with_pins, *_ = request
    if inbox.cancellation and inbox.cancellation.turn_id == request.turn_id:
        return Fetched(caller, cancelled_by=inbox.cancellation.by_handle)
    mailbox = Mailbox(budget, wants_pins=with_pins)
    mailbox.load(inbox)
    if offer := load_and_choose(conn, mailbox.request_mail(), messages):
        mailbox.hand_out(offer)
        marks += ((caller.id, *mark) for mark in mailbox.offer_marks())
    left = Budget(
        budget.messages - len(offer.steers.out) - len(offer.delivers.out),
        budget.bytes - offer.steers.size - offer.delivers.size,
    )
    pins = load_and_choose(conn, mailbox.request_pins(left, alone=not offer), messages)
    is_busy = mailbox.turn_open or mailbox.retrying or mailbox.paused or mailbox.heeded is not None
    return Fetched(caller, offer, pins, seconds_until_due(inbox), is_busy)


def check_on_waiting(conn: Connection, agent_ids: Collection[str]) -> list[str]:
    """Keep these agents present, and return those that an announcement should have woken."""
    presence.renew_polls(conn, agent_ids)
    return agents_with_mail_due(conn, agent_ids)


def load_and_choose(
    conn: Connection, request: BatchRequest | None, messages: dict[LogPosition, EncodedMessage]
) -> Offer:
    """Adds to `messages` what it has to load."""
    while request is not None:
        try:
            return choose(request, messages.get)
        except MissingMessages as missing:
            if not (loaded := load_encoded(conn, missing.locations)):
                raise
            messages |= loaded
    return NO_OFFER
