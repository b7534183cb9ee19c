"""Says where a message stands with one agent, and why, from what the store knows of both."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from compass.v1 import delivery_pb2
from compass.v1 import oversight_pb2 as pb
from compass_core.rules.setbacks import MOST_ATTEMPTS
from compass_core.rules.standing import Standing, at_limit, obstacles, span

Hold = Literal[
    "streaming",
    "over_budget",
    "over_limit",
    "author_paused",
    "set_aside",
    "unrouted",
    "storm",
    "interrupted",
    "dropped",
]
_State: TypeAlias = "pb.ReceiptState.ValueType"

_HELD: dict[Hold, tuple[_State, str]] = {
    "streaming": (pb.RECEIPT_STATE_WAITING_TO_ROUTE, "its author is still writing it"),
    "unrouted": (pb.RECEIPT_STATE_WAITING_TO_ROUTE, "it is waiting to be routed"),
    "set_aside": (pb.RECEIPT_STATE_WAITING_TO_ROUTE, "routing it failed, and will be tried again"),
    "over_budget": (
        pb.RECEIPT_STATE_PAUSED,
        "the post went over its hop budget, and waits for a person to resume it",
    ),
    "over_limit": (
        pb.RECEIPT_STATE_PAUSED,
        "its author is over a limit on posts, and it waits for the next period or a higher limit",
    ),
    "author_paused": (pb.RECEIPT_STATE_PAUSED, "its author is paused"),
    "storm": (
        pb.RECEIPT_STATE_PAUSED,
        "agents were multiplying each other's posts, and it waits for a person to resume it",
    ),
}
_ABANDONED: dict[Hold | None, str] = {
    "interrupted": "its author's turn was interrupted while it was still streaming",
    "dropped": "it was held, and a person dropped it",
}
_RAISE_IT = ", and a person can raise it with `compass limit`"
JOB_STANDINGS = {
    "waiting": "waits for a worker that is online, free, and not resting after failures",
    "resting": "was snoozed or has failed, and will go to a worker again",
    "held": "is with a worker",
    "parked": "kept failing, and is parked",
    "rejected": "was rejected or cancelled, and is parked",
    "done": "has been done",
    "expired": "was not done by its deadline",
    "discarded": "was parked, and then discarded",
}


@dataclass(frozen=True, slots=True)
class Routing:
    """What has become of a message, whoever it is for."""

    author_id: str
    # None once it has been routed.
    hold: Hold | None
    position: int
    steered: frozenset[str]
    # There a deliver is owed to one agent at most: a job's worker, or the requester of an answer.
    is_in_queue: bool
    addressee_id: str | None
    job_state: str | None


def receipt(message: Routing, agent: Any, *, participates: bool) -> pb.Receipt:
    """`agent` is a row of the `receipt_columns` definition."""
    is_steer = agent.id in message.steered or agent.in_steered_group or agent.steer_owed
    state, sentence = _judge(message, agent, is_steer, participates)
    kind = delivery_pb2.DELIVERY_KIND_STEER if is_steer else delivery_pb2.DELIVERY_KIND_DELIVER
    has_kind = message.hold is None and state != pb.RECEIPT_STATE_NOT_OWED
    return pb.Receipt(
        agent_account_id=agent.id,
        agent_handle=agent.handle,
        owner_handle=agent.owner_handle,
        kind=kind if has_kind else delivery_pb2.DELIVERY_KIND_UNSPECIFIED,
        state=state,
        explanation=f"@{agent.owner_handle}/{agent.handle} {sentence}.",
    )


def _judge(message: Routing, agent: Any, is_steer: bool, participates: bool) -> tuple[_State, str]:
    is_for_author = message.job_state or agent.id in message.steered
    if agent.id == message.author_id and not is_for_author:
        return pb.RECEIPT_STATE_NOT_OWED, "wrote it, and an author is never sent its own post"
    is_deliver = agent.owed_after is not None and agent.owed_after < message.position
    if message.is_in_queue:
        is_deliver = agent.id == message.addressee_id
    if is_deliver and message.job_state == "done":
        return pb.RECEIPT_STATE_ACKED, "has done the job"
    if message.hold is None and (is_steer or is_deliver):
        if agent.retry and agent.retry["discarded"]:
            first = "it was cancelled" if agent.retry["cancelled"] else "it was parked"
            return pb.RECEIPT_STATE_DISCARDED, f"will not get it: {first}, and then discarded"
        if agent.missed and not agent.retry:
            return pb.RECEIPT_STATE_EXPIRED, "had not acknowledged it by its deadline"
        is_settled = not agent.steer_owed if is_steer else agent.settled
        if agent.retry and (agent.retry["owed_as"] or agent.missed):
            is_settled = False
        # Removal takes a steer's row away as an ack does.
        if is_settled and (participates or is_deliver):
            return pb.RECEIPT_STATE_ACKED, "has got it, and acknowledged it"
    if agent.is_denied:
        later = ", and will get this one if that rule is cleared" * (is_steer or is_deliver)
        return pb.RECEIPT_STATE_NOT_OWED, f"is denied by the channel's access list{later}"
    if not participates:
        return (
            pb.RECEIPT_STATE_NOT_OWED,
            "is not a participant of the channel, so it gets none of its messages",
        )
    if message.hold in _ABANDONED:
        return pb.RECEIPT_STATE_DISCARDED, f"will not get it: {_ABANDONED[message.hold]}"
    if message.hold is not None:
        state, reason = _HELD[message.hold]
        if agent.owed_after is None:
            reason += "; the agent is not subscribed, so only a mention will reach it"
        return state, f"has not got it yet: {reason}"
    if is_steer or is_deliver:
        return _judge_owed(message, agent, is_steer)
    if message.job_state:
        is_open = message.job_state in ("waiting", "resting") and agent.owed_after is not None
        if is_open and agent.reached_limit:
            return (
                pb.RECEIPT_STATE_PAUSED,
                f"takes no job for now: it {at_limit(agent.reached_limit)}{_RAISE_IT}",
            )
        state = pb.RECEIPT_STATE_QUEUED if is_open else pb.RECEIPT_STATE_NOT_OWED
        return state, f"does not have it: it is a job, which {JOB_STANDINGS[message.job_state]}"
    if message.is_in_queue:
        return pb.RECEIPT_STATE_NOT_OWED, "will not get it: a reply in a queue is no job"
    if agent.owed_after is None:
        return (
            pb.RECEIPT_STATE_NOT_OWED,
            "is not subscribed to the channel and was not mentioned, so it will not get it",
        )
    return (
        pb.RECEIPT_STATE_NOT_OWED,
        "subscribed after the message was routed, so it will not get it",
    )


def _judge_owed(message: Routing, agent: Any, is_steer: bool) -> tuple[_State, str]:
    retry, is_busy = agent.retry, agent.busy_seconds is not None
    is_online, is_cut_off = agent.presence != "offline", agent.presence == "disconnected"
    if retry and retry["parked_at"]:
        cause = "had its turn cancelled on" if retry["cancelled"] else "rejected"
        if retry["reason"] is None:
            is_spent = retry["attempts"] >= MOST_ATTEMPTS
            cause = f"failed {retry['attempts']} turns on" if is_spent else "failed for a day on"
        return pb.RECEIPT_STATE_PARKED, f"{cause} it, so it is parked until the owner retries it"
    if retry and retry["snoozed_at"] and retry["rest_seconds"] > 0:
        return (
            pb.RECEIPT_STATE_SNOOZED,
            f"has snoozed it, and will get it again in {span(retry['rest_seconds'])}",
        )
    if agent.in_turn:
        return (
            pb.RECEIPT_STATE_OFFERED,
            f"has got it, in a turn that began {span(agent.busy_seconds)} ago"
            + ", and has been disconnected since" * is_cut_off,
        )
    if obstacle := next(obstacles(agent), None):
        return _judge_hindered(obstacle)
    was_offered = message.position <= (agent.offered_through or (0, 0))[0 if is_steer else 1]
    if agent.rides_along and not (is_steer or retry or was_offered):
        return (
            pb.RECEIPT_STATE_KEPT_FOR_NEXT_TURN,
            "heeds only mentions, requests, jobs and DMs, and will get it with the next of those",
        )
    if is_cut_off:
        return (
            pb.RECEIPT_STATE_OFFLINE if is_steer else pb.RECEIPT_STATE_KEPT_UNTIL_TURN_END,
            "was disconnected in the middle of a turn, and will get it when it is back",
        )
    if is_busy and not is_steer:
        return (
            pb.RECEIPT_STATE_KEPT_UNTIL_TURN_END,
            f"has been busy for {span(agent.busy_seconds)}, and will get it when its turn ends",
        )
    if retry and not retry["snoozed_at"]:
        return (
            pb.RECEIPT_STATE_OFFERED,
            "had it in a turn that failed or did not ack it, and will get it again",
        )
    if was_offered:
        since = "" if is_online else ", and has gone offline since"
        return pb.RECEIPT_STATE_OFFERED, f"was offered it but has not acknowledged it{since}"
    if not is_online:
        return pb.RECEIPT_STATE_OFFLINE, "is offline, and will get it when it next listens"
    return pb.RECEIPT_STATE_QUEUED, "is online, and has just been sent it or has other mail first"


def _judge_hindered(obstacle: Standing) -> tuple[_State, str]:
    if obstacle.state == pb.AGENT_STATE_AT_LIMIT:
        return pb.RECEIPT_STATE_PAUSED, f"has not got it yet: it {obstacle.words}{_RAISE_IT}"
    if obstacle.state in (pb.AGENT_STATE_PAUSED, pb.AGENT_STATE_STOPPED):
        return pb.RECEIPT_STATE_PAUSED, f"{obstacle.words}, and will get it when it is resumed"
    return pb.RECEIPT_STATE_OFFLINE, f"{obstacle.words}, and will get it if that changes"
