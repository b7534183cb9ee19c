"""What hinders an agent. Its status and its receipts both go by this, so they cannot disagree.

`agent` is always a row with the `standing_columns` definition.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from compass.rates import rate_in_words
from compass.v1 import oversight_pb2 as pb


class Standing(NamedTuple):
    state: "pb.AgentState.ValueType"
    # Follows the agent's name.
    words: str


_ERROR_CHARACTERS = 200
_PRESENCES = {
    "disconnected": Standing(pb.AGENT_STATE_DISCONNECTED, "was disconnected in a turn"),
    "working": Standing(pb.AGENT_STATE_WORKING, "is in a turn"),
    "offline": Standing(pb.AGENT_STATE_OFFLINE, "is offline, and its mail waits until it listens"),
    "waiting": Standing(pb.AGENT_STATE_WAITING, "is online, and waits for the answer to an ask"),
    "idle": Standing(pb.AGENT_STATE_IDLE, "is online, and ready for mail"),
}


def obstacles(agent: Any) -> Iterator[Standing]:
    """All that keeps its mail from it, the gravest first."""
    if agent.suspended:
        yield Standing(pb.AGENT_STATE_SUSPENDED, "is suspended")
    if not agent.granted:
        yield Standing(pb.AGENT_STATE_NO_ACCESS, "has no access to this workspace")
    if agent.paused_by_operator:
        yield Standing(pb.AGENT_STATE_PAUSED, "is paused by an operator")
    elif agent.paused and agent.stopped:
        yield Standing(pb.AGENT_STATE_STOPPED, "is stopped")
    elif agent.paused:
        yield Standing(pb.AGENT_STATE_PAUSED, "is paused")
    if agent.reached_limit:
        yield Standing(pb.AGENT_STATE_AT_LIMIT, at_limit(agent.reached_limit))


def status(agent: Any) -> pb.AgentStatus:
    """It also needs `held_posts`, which the loop breaker holds, and `failures` with an `error`."""
    found = list(obstacles(agent))
    if held_posts := agent.held_posts:
        posts = "a post" if held_posts == 1 else f"{held_posts:,} posts"
        found.append(Standing(pb.AGENT_STATE_LOOP_HELD, f"has {posts} held by the loop breaker"))
    if agent.failures:
        turns = "turn" if agent.failures == 1 else f"{agent.failures:,} turns"
        cause = f" ({' '.join(agent.error.split())[:_ERROR_CHARACTERS]})" if agent.error else ""
        found.append(Standing(pb.AGENT_STATE_FAILING, f"has failed its last {turns}{cause}"))
    found = found or [_PRESENCES[agent.presence]]
    words = ". It also ".join(each.words for each in found)
    return pb.AgentStatus(
        agent_account_id=agent.id,
        agent_handle=agent.handle,
        owner_handle=agent.owner_handle,
        state=found[0].state,
        explanation=f"@{agent.owner_handle}/{agent.handle} {words}.",
        paused=agent.paused,
        paused_by_operator=agent.paused_by_operator,
    )


def at_limit(limit: dict[str, Any]) -> str:
    rate = rate_in_words(limit["kind"], limit["amount"], limit["period_seconds"])
    return (
        f"has reached the limit of {rate} on @{limit['on']}. That period ends in "
        f"{span(limit['seconds_left'])}"
    )


def span(seconds: float) -> str:
    if seconds >= 5_400:
        return f"{seconds / 3_600:.0f} h"
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
