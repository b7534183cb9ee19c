import fakeredis
import pytest
import redis

from compass_core import routing
from compass_core.broker.broker import Broker
from compass_core.mail.announcements import Routed
from compass_core.mail.records import Audience, EncodedMessage, LogPosition
from compass_core.settings import Settings


@pytest.fixture
def server():
    return fakeredis.FakeServer()


@pytest.fixture
def broker(monkeypatch, server):
    monkeypatch.setattr(
        redis.Redis, "from_url", lambda *_, **__: fakeredis.FakeRedis(server=server)
    )
    return Broker(Settings(database_url="postgresql://unused"))


def test_an_outage_is_logged_once_and_raises_nothing(broker, server, caplog):
    server.connected = False

    for _ in range(3):
        broker.request_routing([("w", "one")])

    assert len(caplog.records) == 1


def test_an_announcement_is_capped_in_bodies_and_in_recipients():
    agent_ids = [str(number) for number in range(25_000)]
    messages = [EncodedMessage(LogPosition("c", 1), "m", 0, b"x" * 600_000)]
    routed = Routed("c", 1, 1, 0, [Audience(agent_ids, True, (), ((1, 2),))], messages)

    announcements = list(routing._publishable(routed))

    assert [each.messages for each in announcements] == [[], [], []]
    assert [
        id for each in announcements for part in each.audiences for id in part.agent_ids
    ] == agent_ids
