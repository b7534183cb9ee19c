"""Who is woken and when, asked of the store with no service running and no call made."""

import pytest

from compass.v1 import oversight_pb2
from compass.v1 import webhook_pb2 as pb
from compass_core.encryption import Keyring
from compass_core.ids import new_id
from compass_core.rules.jobs import Taker
from compass_core.store.base import presence
from compass_core.store.oversight import parking, pauses
from compass_core.store.turns.turns import Step
from compass_core.store.webhooks import wake_ups, webhooks
from compass_core.store.work import dealing
from tests.store.workspace import Workspace

ACCEPTED = wake_ups.Result(pb.WAKE_OUTCOME_ACCEPTED, 204)
REJECTED = wake_ups.Result(pb.WAKE_OUTCOME_REJECTED, 500)


class Sleeper(Workspace):
    """One agent, `scout`, with a key, a webhook and a subscription to its lead's channel."""

    def __init__(self, database, settings):
        super().__init__(database)
        self.settings = settings
        self.keyring = Keyring(settings.encryption_keys)
        self.agent("lead")
        self.agent_id = self.agent("scout", "lead").id
        self.channel_id = self.channel("team", "lead")
        self.update(self.channel_id, subscribe_handles=["scout"])
        self.change(
            "INSERT INTO grants (agent_id, workspace_id, level, granted_by) "
            "VALUES (:id, current_tenant(), 'write', :owner) ON CONFLICT DO NOTHING"
        )
        self.change(
            "INSERT INTO keys (id, identity_id, owner_id, secret_hash, prefix) "
            "VALUES (gen_random_uuid(), :id, :owner, uuid_send(gen_random_uuid()), '')"
        )
        self.set_webhook()

    def change(self, statement):
        self.sql(f"{statement} RETURNING 1", id=self.agent_id, owner=self.admin.id)

    def set_webhook(self):
        request = pb.SetWebhookRequest(agent_handle="scout", url="https://hook.invalid/")
        self.run(webhooks.set_webhook, self.admin, request, (), self.keyring)

    def mail(self, text="hello", author_id=None):
        message_id = self.post(self.channel_id, text, author_id)
        self.route(self.channel_id)
        return message_id

    def claim(self):
        return self.run(wake_ups.claim, [self.agent_id], self.settings)

    def call(self, result=ACCEPTED):
        (call,) = self.claim()
        self.run(wake_ups.record, call, result, self.settings)
        return call

    def skip_backoff(self):
        self.change("UPDATE webhooks SET next_attempt_at = now()")

    def webhook(self):
        return self.run(
            webhooks.list_webhooks, self.admin, pb.ListWebhooksRequest(), self.keyring
        ).items[0]


@pytest.fixture
def scout(store, store_settings):
    return Sleeper(store, store_settings)


def test_one_call_stands_for_all_the_mail_until_the_backoff_is_over(scout):
    scout.mail("its own", scout.agent_id)
    assert scout.claim() == []

    scout.mail()
    assert scout.call().attempt == 1
    scout.mail()
    assert scout.claim() == []

    scout.skip_backoff()
    assert scout.call().attempt == scout.webhook().attempts == 2


def test_a_mention_wakes_an_agent_that_does_not_subscribe(scout):
    scout.update(scout.channel_id, unsubscribe_handles=["scout"])
    scout.mail()
    assert scout.claim() == []

    scout.mail("@scout look")
    assert scout.call().agent_handle == "scout"


def test_new_mail_after_an_ack_waits_for_no_backoff(scout):
    first = scout.mail()
    scout.call()
    scout.operate(Step.ACK, scout.agent_id, message_ids=[first])
    assert scout.claim() == []
    assert scout.webhook().attempts == scout.webhook().next_attempt_at_unix_ms == 0

    scout.mail()
    assert scout.call().attempt == 1


def test_an_agent_that_fails_its_turn_is_woken_again_with_the_same_backoff(scout):
    message_id, turn_id = scout.mail(), new_id()
    scout.call()
    scout.skip_backoff()

    scout.operate(Step.BEGIN, scout.agent_id, turn_id, [message_id])
    assert scout.claim() == []
    scout.operate(Step.FAIL, scout.agent_id, turn_id)
    scout.change("UPDATE turns SET retry_at = now() + interval '1 minute'")
    assert scout.claim() == []

    scout.change("UPDATE turns SET retry_at = now()")
    scout.change("UPDATE retries SET retry_at = now() + interval '1 minute'")
    assert scout.claim() == []

    scout.change("UPDATE retries SET retry_at = now()")
    assert scout.call().attempt == 2


def test_a_call_keeps_its_id_until_it_is_accepted(scout):
    scout.mail()
    calls = scout.claim()  # Its waker dies.
    assert scout.claim() == []
    for result in REJECTED, ACCEPTED, ACCEPTED:
        scout.skip_backoff()
        calls.append(scout.call(result))

    lost, rejected, accepted, after = [(call.id, call.raised_at) for call in calls]
    assert lost == rejected == accepted
    assert after[0] != accepted[0]


def test_a_replaced_webhook_is_called_at_once_and_keeps_no_result_of_the_old(scout):
    scout.mail()
    (old,) = scout.claim()

    scout.set_webhook()
    (new,) = scout.claim()
    scout.run(wake_ups.record, old, REJECTED, scout.settings)

    assert new.secret != old.secret
    assert not scout.webhook().HasField("last_attempt")


def test_two_wakers_do_not_both_call(scout):
    scout.mail()

    with scout.database.transaction(scout.id) as conn:
        assert len(wake_ups.claim(conn, [scout.agent_id], scout.settings)) == 1
        assert scout.claim() == []


def pause(scout, _message_id):
    request = oversight_pb2.SetAgentPausedRequest(agent_handle="lead", paused=True, subtree=True)
    scout.run(pauses.set_paused, scout.admin, request)


def changed(statement):
    return lambda scout, _message_id: scout.change(statement)


REASONS = {
    "paused": pause,
    "suspended": changed("UPDATE identities SET suspended_at = now() WHERE id = :id"),
    "no grant": changed("DELETE FROM grants WHERE agent_id = :id"),
    "key revoked": changed("UPDATE keys SET revoked_at = now() WHERE identity_id = :id"),
    "key expired": changed("UPDATE keys SET expires_at = now() WHERE identity_id = :id"),
    "polling": lambda scout, _: scout.run(presence.note_polls, [scout.agent_id]),
    "parked": lambda scout, message_id: scout.run(parking.reject, scout.agent_id, [message_id], ""),
    "left the tree": lambda scout, _: scout.move("scout", ""),
}


@pytest.mark.parametrize("reason", REASONS)
def test_a_call_that_was_due_is_not_made(scout, reason):
    message_id = scout.mail()
    assert scout.run(wake_ups.find_due, [scout.agent_id])

    REASONS[reason](scout, message_id)

    assert scout.claim() == []


def test_the_backoff_doubles_up_to_fifteen_minutes(store_settings):
    for attempt, most in {1: 10, 2: 20, 7: 640, 8: 900, 10**6: 900}.items():
        assert 0.8 * most <= wake_ups.backoff_seconds(attempt, store_settings) <= most


def test_a_worker_is_woken_while_jobs_wait_and_backs_off_unless_it_does_some(scout):
    scout.change("DELETE FROM cursors WHERE agent_id = :id")
    scout.change("UPDATE channels SET is_queue = is_tree")
    for field in "unsubscribe_handles", "subscribe_handles":
        scout.update(scout.channel_id, **{field: ["scout"]})
    assert scout.claim() == []
    first, _ = scout.mail(), scout.mail()

    assert scout.call().attempt == 1
    assert scout.claim() == []
    scout.skip_backoff()
    assert scout.call().attempt == 2

    scout.run(dealing.deal_to_streams, [Taker(scout.agent_id, [scout.channel_id], 1)])
    scout.operate(Step.ACK, scout.agent_id, message_ids=[first])
    assert scout.call().attempt == 1
