"""An owner's view of the webhooks that wake their agents."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import Connection

from compass.v1 import webhook_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.encryption import Keyring
from compass_core.public_addresses import Network
from compass_core.rules.paging import Page, Paging
from compass_core.store.base import accounts
from compass_core.store.webhooks import webhook_targets

_SQL = load_queries(__file__)


def set_webhook(
    conn: Connection,
    caller: Caller,
    request: pb.SetWebhookRequest,
    allowed_networks: Iterable[Network],
    keyring: Keyring,
) -> pb.SetWebhookResponse:
    target = webhook_targets.new_target(request.url, allowed_networks)
    typed = request.agent_handle
    agent = accounts.resolve_own_agents(conn, caller, [typed])[typed]
    encrypted = webhook_targets.encrypt(target, caller.workspace_id, agent.id, keyring)
    _SQL["SetWebhook"].run(conn, agent_id=agent.id, owner_id=agent.owner_id, encrypted=encrypted)
    (state,) = states(conn, [agent.id])
    return pb.SetWebhookResponse(webhook=_to_webhook(state, keyring), secret=target.shown_secret)


def list_webhooks(
    conn: Connection, caller: Caller, request: pb.ListWebhooksRequest, keyring: Keyring
) -> Page[pb.Webhook]:
    paging = Paging("webhooks", request.page_size, request.page_token)
    after = paging.after_id()
    if only := accounts.own_agent_id(conn, caller, request.agent_handle):
        agent_ids = [only] if only > after else []
    else:
        agent_ids = _SQL["AgentsWithWebhooks"].column(
            conn, owner_id=caller.id, after=after, most=paging.most_rows
        )
    return paging.page(
        states(conn, agent_ids), lambda row: row.agent_id, lambda row: _to_webhook(row, keyring)
    )


def delete_webhook(conn: Connection, caller: Caller, agent_handle: str) -> bool:
    agent = accounts.resolve_own_agents(conn, caller, [agent_handle])[agent_handle]
    return _SQL["DeleteWebhook"].run(conn, agent_id=agent.id) > 0


def states(conn: Connection, agent_ids: Iterable[str]) -> Sequence[AnyRow]:
    """`awaited` says that the message which the last call was made for is still owed."""
    return _SQL["WebhookStates"].rows(conn, agent_ids=id_array(agent_ids))


def _to_webhook(row: AnyRow, keyring: Keyring) -> pb.Webhook:
    target = webhook_targets.read(row, keyring)
    webhook = pb.Webhook(
        agent_account_id=row.agent_id,
        agent_handle=row.handle,
        origin=target.origin if target else "",
        active=row.active,
        last_attempt=last_attempt(row),
    )
    if row.awaited:
        webhook.attempts = row.attempts
        webhook.next_attempt_at_unix_ms = _unix_ms(row.next_attempt_at)
    return webhook


def last_attempt(row: AnyRow) -> pb.WakeAttempt | None:
    if row.outcome is None:
        return None
    at_unix_ms = _unix_ms(row.last_attempt_at)
    return pb.WakeAttempt(at_unix_ms=at_unix_ms, outcome=row.outcome, http_status=row.http_status)


def _unix_ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
