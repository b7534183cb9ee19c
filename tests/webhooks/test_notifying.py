"""From what waits for a person to a call, through real services."""

import json
from html import unescape

import pytest
from pydantic import SecretStr
from standardwebhooks import Webhook

from compass.v1 import webhook_pb2
from compass_core.encryption import Keyring, new_key
from compass_core.store.webhooks import notifiers, stored_webhooks
from tests.delivery.helpers import make_team, query, routed
from tests.oversight.test_budgets import limit
from tests.support.errors import refused
from tests.support.waiting import wait_until
from tests.webhooks.endpoint import answer
from tests.webhooks.test_waking import fleet

__all__ = ["fleet"]

pytestmark = pytest.mark.slow

ASK = {"ask": {"questions": [{"question_id": "q", "question": "Deploy?"}]}}


@pytest.fixture
def world(fleet, endpoint):
    yield fleet.world()
    # Before the endpoint gives up its port.
    with fleet.owner_engine.begin() as conn:
        conn.exec_driver_sql("DELETE FROM notifiers")


@pytest.fixture
def team(world):
    return make_team(world)


def told(endpoint):
    return [item for each in endpoint.requests for item in json.loads(each.body)["data"]["items"]]


def test_each_occasion_is_told_in_a_signed_call(team, endpoint, compass):
    secret = compass(
        "notify", "add", endpoint.origin, "--on", "Asks, mention,parked", "--on", "held,limit"
    )
    team.dev.post(team.channel, "for nobody, `@users`")
    team.post(f"@{team.admin.handle} my own")
    team.dev.PostMessage(channel_id=team.channel.id, blocks=[ASK])
    team.dev.post(team.channel, f"@{team.admin.handle.upper()} look")
    team.dev.post(team.dev.OpenDM(peer_handle=team.admin.handle).channel, "direct")
    message = team.dev.post(team.dev.OpenDM(peer_handle="qa").channel, "between agents")
    routed(team.world)
    team.qa.Reject(message_ids=[message.id], reason="no")
    team.admin.SetHopBudget(agent_handle="lead", hops=1)
    for author, reader in (team.lead, team.dev), (team.dev, team.qa), (team.qa, team.lead):
        message = author.post(team.channel, f"@{reader.handle} again")
        routed(team.world)
        reader.BeginTurn(message_ids=[message.id])
    limit(team, cost=1)
    team.qa.ReportUsage(cost_usd=1)

    wait_until(lambda: len(told(endpoint)) >= 6, timeout=30)

    by_kind = sorted((each["on"], each["preview"][:7]) for each in told(endpoint))
    assert [kind for kind, _ in by_kind] == ["ask", "held", "limit", "mention", "mention", "parked"]
    assert {("ask", "Deploy?"), ("mention", "direct")} < set(by_kind)
    for each in endpoint.requests:
        assert Webhook(secret.strip()).verify(each.body, each.headers)["type"] == "person.notify"
    assert "HTTP 204" in compass("notify")


def test_a_burst_is_gathered_and_what_users_wrote_stays_text(team, endpoint):
    team.admin.AddNotifier(url=endpoint.origin)
    team.admin.SetAgentPaused(agent_handle="dev", paused=True)
    for _ in range(30):
        team.dev.post(
            team.channel, "@users <!channel> <https://a.example|b> & `x`\n*y* @everyone\\"
        )
    team.dev.PostMessage(channel_id=team.channel.id, blocks=[ASK])
    team.admin.SetAgentPaused(agent_handle="dev", paused=False)

    (request,) = endpoint.wait_for(1)

    body = json.loads(request.body)
    assert body["data"]["counts"] == {"ask": 1, "mention": 30}
    _, first, second, *_, last = lines = body["text"].splitlines()
    assert (len(lines), first[-9:], last[:12]) == (12, "`Deploy?`", "And 21 more.")
    assert not {"<", ">", "\\"} & set(second)
    assert "@everyone" not in second
    assert "<!channel> <https://a.example|b> & 'x' *y*" in unescape(second.split("`")[-2])
    wait_until(lambda: not query(team.world, "SELECT FROM notifications"))
    assert len(endpoint.requests) == 1


def test_a_call_is_repeated_under_its_id_and_says_only_what_still_holds(team, endpoint):
    ana = team.world.user()
    left = team.world.channel("left", [team.dev, ana])
    stays = team.world.channel("stays", [team.dev, ana])
    endpoint.answer = answer(500)
    ana.AddNotifier(url=endpoint.origin)
    team.admin.SetAgentPaused(agent_handle="dev", paused=True)
    team.dev.post(left, "@users gone")
    secret = team.dev.post(stays, "@users hunter2")
    ask = team.dev.PostMessage(channel_id=stays.id, blocks=[ASK]).message.blocks[0].ask
    team.admin.SetAgentPaused(agent_handle="dev", paused=False)
    endpoint.wait_for(1)

    team.admin.UpdateChannelMembers(channel_id=left.id, remove_member_handles=[ana.ref])
    team.dev.RedactMessage(message_id=secret.id)
    team.admin.RespondToAsk(ask_id=ask.ask_id, answers=[{"question_id": "q", "custom_text": "y"}])
    endpoint.wait_for(len(endpoint.requests) + 1)
    endpoint.answer = answer(200)

    wait_until(lambda: not query(team.world, "SELECT FROM notifications"), timeout=30)
    first, *_, last = endpoint.requests
    assert first.headers["webhook-id"] == last.headers["webhook-id"]
    (item,) = json.loads(last.body)["data"]["items"]
    assert item["preview"].startswith("[Redacted by")


def test_only_chosen_occasions_are_told_and_a_notifier_is_its_persons_alone(
    team, endpoint, compass
):
    compass("notify", "add", f"{endpoint.origin}/T0KEN", "--on", "mention")
    made = json.loads(compass("notify", "add", f"{endpoint.origin}/T0KEN", "--on", "ask", "--json"))
    team.dev.post(team.channel, "@users no")
    team.dev.PostMessage(channel_id=team.channel.id, blocks=[ASK])

    endpoint.wait_for(1)

    assert [each["on"] for each in told(endpoint)] == ["ask"]
    assert compass("notify", "list").count(endpoint.origin) == 1
    assert "T0KEN" not in compass("notify", "list", "--json")
    assert "no occasion" in compass.invoke("notify", "add", endpoint.origin, "--on", "x").stderr
    with refused("NOT_FOUND"):
        team.world.user().RemoveNotifier(notifier_id=made["id"])
    compass("notify", "remove", made["id"][:13])
    assert compass("notify").startswith("There is no notifier.")


def test_the_address_guard_holds(team):
    with refused("INVALID_ARGUMENT"):
        team.admin.AddNotifier(url="http://127.0.0.2:1/")


def test_a_rotation_takes_notifiers_along(team, endpoint):
    team.admin.AddNotifier(url=endpoint.origin)
    database, new = team.world.fleet.database, SecretStr(new_key())
    both = Keyring([new, *team.world.fleet.settings.encryption_keys])

    assert stored_webhooks.encrypt_under_first_key(database, both).changed == 1

    with database.transaction(team.world.id) as conn:
        (found,) = notifiers.list_notifiers(conn, team.admin, Keyring([new]))
    assert found.origin == endpoint.origin
    team.dev.post(team.channel, "@users")
    unreadable = webhook_pb2.WAKE_OUTCOME_UNREADABLE
    wait_until(lambda: team.admin.ListNotifiers().notifiers[0].last_attempt.outcome == unreadable)
