"""The calls that notifiers are due. Each stands for all that gathered since the last."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, timedelta

from sqlalchemy import Connection

from compass.v1 import webhook_pb2 as pb
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.encryption import Keyring
from compass_core.rules.chat_text import chat_text
from compass_core.settings import Settings
from compass_core.store.messages import previews
from compass_core.store.webhooks import webhook_targets
from compass_core.store.webhooks.wake_ups import Result, backoff_seconds

_SQL = load_queries(__file__)

_GATHER = timedelta(seconds=2)
_KEPT = timedelta(days=1)
_MOST_IN_A_CALL = 10_000
_MOST_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    notifier_id: str
    attempt: int
    event: dict[str, object] = field(repr=False)
    # Both are empty if no key fits.
    url: str = field(repr=False)
    secret: bytes = field(repr=False)

    @property
    def about(self) -> str:
        return f"calling notifier {self.notifier_id}"


def find_due(conn: Connection, most: int) -> dict[str, list[str]]:
    """Notifiers' ids, by workspace."""
    due = defaultdict(list)
    for workspace_id, notifier_id in _SQL["NotifiersDue"].rows(conn, gather=_GATHER, most=most):
        due[workspace_id].append(notifier_id)
    return due


def claim(conn: Connection, notifier_ids: Iterable[str], settings: Settings) -> list[Call]:
    """Take the calls that are still due. Each falls due again if its result is never recorded."""
    calls, keyring = [], Keyring(settings.encryption_keys)
    for row in _SQL["LockDue"].rows(conn, ids=id_array(notifier_ids)):
        _SQL["DropOld"].run(conn, id=row.id, kept=_KEPT)
        if row.call_id is None:
            _SQL["FillCall"].run(conn, id=row.id, most=_MOST_IN_A_CALL)
        if not (news := _SQL["StillToTell"].rows(conn, id=row.id, caller_id=row.user_id)):
            _SQL["EndCall"].run(conn, id=row.id)
            continue
        attempt = row.attempts + 1
        seconds = settings.webhook_timeout_seconds + backoff_seconds(attempt, settings)
        call_id = _SQL["ClaimCall"].value(conn, id=row.id, seconds=seconds)
        target = webhook_targets.read(row, keyring) or webhook_targets.Target("", b"")
        event = _event(conn, row, list(news))
        calls.append(Call(call_id, row.id, attempt, event, target.url, target.secret))
    return calls


def record(conn: Connection, call: Call, result: Result, settings: Settings) -> None:
    is_accepted = result.outcome == pb.WAKE_OUTCOME_ACCEPTED
    # The rest after one that was accepted is what gathers a long burst.
    seconds = backoff_seconds(1 if is_accepted else call.attempt, settings)
    is_current = _SQL["RecordCall"].run(
        conn, id=call.notifier_id, call_id=call.id, seconds=seconds, **result._asdict()
    )
    if is_current and is_accepted:
        _SQL["EndCall"].run(conn, id=call.notifier_id)


def _event(conn: Connection, notifier: AnyRow, news: list[AnyRow]) -> dict[str, object]:
    counts = Counter(row.kind for row in news)
    kinds = {row.message_id: row.kind for row in news[:_MOST_SHOWN]}
    shown = [(kinds[each.message_id], each) for each in previews.load(conn, kinds).values()]
    return {
        "type": "person.notify",
        "timestamp": max(row.at for row in news).astimezone(UTC).isoformat(),
        "text": chat_text(notifier.workspace, shown, counts),
        "unfurl_links": False,
        "data": {
            "workspace": notifier.workspace,
            "counts": counts,
            "items": [
                {
                    "on": kind,
                    "message_id": each.message_id,
                    "channel_id": each.channel_id,
                    "channel_name": each.channel_name,
                    "author": each.author_name,
                    "preview": each.text,
                }
                for kind, each in shown
            ],
        },
    }
