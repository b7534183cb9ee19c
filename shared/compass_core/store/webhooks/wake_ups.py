"""Which webhooks are due. It follows from cursors and presence, so routing writes nothing for it.

The backoff starts afresh once the message that a call was made for is no longer owed. Attaching
alone does not reset it, so an agent that starts and crashes is started ever more slowly.
"""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import webhook_pb2 as pb
from compass_core.db.queries import id_array, load_queries
from compass_core.encryption import Keyring
from compass_core.mail import positions
from compass_core.mail.records import LogPosition
from compass_core.settings import LONGEST_WEBHOOK_RETRY_SECONDS, Settings
from compass_core.store.delivery import inboxes
from compass_core.store.delivery.sweeps import FIRST_PAGE, AgentPage
from compass_core.store.webhooks import webhook_targets, webhooks

_SQL = load_queries(__file__)


class Due(NamedTuple):
    agent_id: str
    handle: str
    attempt: int
    oldest_owed: LogPosition


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    raised_at: datetime
    attempt: int
    workspace: str
    agent_id: str
    agent_handle: str
    owner_handle: str
    # Both are empty if no key fits the webhook.
    url: str = field(repr=False)
    secret: bytes = field(repr=False)

    @property
    def about(self) -> str:
        return f"waking agent {self.agent_id}"

    @property
    def event(self) -> dict[str, object]:
        return {
            "type": "agent.wake",
            "timestamp": self.raised_at.astimezone(UTC).isoformat(),
            "data": {
                "workspace": self.workspace,
                "agent_account_id": self.agent_id,
                "agent_handle": self.agent_handle,
                "owner_handle": self.owner_handle,
            },
        }


class Result(NamedTuple):
    outcome: "pb.WakeOutcome.ValueType"
    http_status: int = 0


def webhook_page(conn: Connection, after: tuple[str, str], most: int) -> AgentPage:
    rows = _SQL["WebhooksAfter"].rows(conn, agent_id=after[0], workspace_id=after[1], most=most)
    by_workspace = defaultdict(list)
    for agent_id, workspace_id in rows:
        by_workspace[workspace_id].append(agent_id)
    return AgentPage(by_workspace, (rows[-1][0], rows[-1][1]) if len(rows) == most else FIRST_PAGE)


def drop_retired(conn: Connection, agent_ids: Iterable[str]) -> None:
    _SQL["DropWebhooksOfRetired"].run(conn, agent_ids=id_array(agent_ids))


def find_due(conn: Connection, agent_ids: Iterable[str]) -> list[Due]:
    """The cheapest test comes first, and the ascent last."""
    if not (behind := _SQL["AbsentAndBehind"].column(conn, agent_ids=id_array(agent_ids))):
        return []
    ready = [
        state
        for state in webhooks.states(conn, behind)
        if state.active and (state.has_waited or not state.awaited)
    ]
    oldest = _oldest_owed(conn, [state.agent_id for state in ready]) if ready else {}
    return [
        Due(state.agent_id, state.handle, state.attempts + 1 if state.awaited else 1, location)
        for state in ready
        if (location := oldest.get(state.agent_id))
    ]


def claim(conn: Connection, agent_ids: Iterable[str], settings: Settings) -> list[Call]:
    """Take the calls that are still due. Each falls due again if its result is never recorded."""
    calls, keyring = [], Keyring(settings.encryption_keys)
    for due in find_due(conn, _SQL["LockWebhooks"].column(conn, agent_ids=id_array(agent_ids))):
        row = _SQL["ClaimCall"].one(
            conn,
            agent_id=due.agent_id,
            attempt=due.attempt,
            seconds=settings.webhook_timeout_seconds + backoff_seconds(due.attempt, settings),
            **due.oldest_owed._asdict(),
        )
        target = webhook_targets.read(row, keyring)
        calls.append(
            Call(
                id=row.call_id,
                raised_at=row.raised_at,
                attempt=due.attempt,
                workspace=row.workspace,
                agent_id=due.agent_id,
                agent_handle=due.handle,
                owner_handle=row.owner_handle,
                url=target.url if target else "",
                secret=target.secret if target else b"",
            )
        )
    return calls


def record(conn: Connection, call: Call, result: Result, settings: Settings) -> None:
    _SQL["RecordCall"].run(
        conn,
        agent_id=call.agent_id,
        call_id=call.id,
        attempt=call.attempt,
        accepted=result.outcome == pb.WAKE_OUTCOME_ACCEPTED,
        seconds=backoff_seconds(call.attempt, settings),
        **result._asdict(),
    )


def backoff_seconds(attempt: int, settings: Settings) -> float:
    doubled = settings.webhook_retry_seconds * 2.0 ** min(attempt - 1, 64)
    # Jittered, so that agents woken by one post do not stay in step.
    return min(doubled, LONGEST_WEBHOOK_RETRY_SECONDS) * random.uniform(0.8, 1)


def _oldest_owed(conn: Connection, agent_ids: list[str]) -> dict[str, LogPosition]:
    oldest: dict[str, LogPosition] = {}
    for row in inboxes.undelivered_messages(conn, agent_ids):
        owed = [position for position, _, _, wait, *_ in row.retries or () if wait <= 0]
        for multirange in row.steers, "{}" if row.rides_along else row.delivers:
            owed += [start for start, _ in positions.parse(multirange)[:1]]
        if owed:
            oldest.setdefault(row.agent_id, LogPosition(row.channel_id, min(owed)))
    for row in _SQL["FirstWaitingJobs"].rows(conn, agent_ids=id_array(agent_ids)):
        oldest.setdefault(row.agent_id, LogPosition(row.channel_id, row.position))
    return oldest
