import json
import logging
import re
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from compass_core.observe import logs
from compass_core.store.routing import routing
from tests.delivery.helpers import make_team, query
from tests.support.waiting import wait_until


def test_one_id_follows_a_message_through_the_services(own_fleet, listen):
    own_fleet.start_all(log_format=" JSON", log_level="debug")
    team = make_team(own_fleet.world())
    stream = listen(team.dev)
    with own_fleet.database.transaction(team.world.id) as conn:
        routing.lock_channel(conn, team.channel.id, wait=True)
        broken, sound = team.post("private words"), team.post("@dev private words")
        query(team.world, "UPDATE messages SET body = '\\xff' WHERE id = :id", id=broken.id)
    stream.take(team.dev, 1)

    def about(message):
        lines = [
            json.loads(line) for each in own_fleet.services for line in each.log().splitlines()
        ]
        return {line["event"]: line for line in lines if line.get("message_id") == message.id}

    wait_until(lambda: about(sound).keys() == {"posted", "routed", "handed over"})
    steps = about(sound)
    assert (steps["posted"]["service"], steps["posted"]["author_id"]) == ("api", team.admin.id)
    assert steps["routed"]["channel_id"] == team.channel.id
    assert steps["handed over"]["agent_ids"] == [team.dev.id]
    assert steps["handed over"]["kind"] == "steer"
    assert "DecodeError" in about(broken)["set aside"]["exception"]
    everything = "".join(each.log() for each in own_fleet.services)
    assert "private" not in everything
    assert team.dev.key not in everything


def test_a_redis_that_refuses_is_logged_with_its_reason(own_fleet):
    url = f"redis://:mistyped@127.0.0.1:{urlsplit(own_fleet.redis.url).port}/0"
    api = own_fleet.start_api(redis_url=url)
    make_team(own_fleet.world()).post("hello")

    api.stop()

    # The post's request for routing failed, and so did the node's subscription.
    (reason,) = re.findall("Redis is unavailable.*", api.log())
    assert "invalid username-pass" in reason
    assert "mistyped" not in api.log()


@pytest.mark.parametrize("formatter", [logs._Text(), logs._Json("api")], ids=["text", "json"])
def test_keys_and_the_rows_that_postgresql_quotes_stay_out(store, formatter):
    key = "cmp_" + "0123456789ab" * 4
    checked = "CREATE TEMP TABLE words (said text CHECK (said = '')) ON COMMIT DROP"
    with store.transaction(None) as conn:
        conn.execute(sa.text(checked))
        with pytest.raises(sa.exc.IntegrityError) as raised, conn.begin_nested():
            conn.execute(sa.text("INSERT INTO words VALUES (:it)"), {"it": "one secret\n\nor two"})
    error = (raised.type, raised.value, raised.tb)
    assert "one secret" in str(raised.value)

    line = formatter.format(logging.LogRecord("any", logging.ERROR, "", 0, "of %s", (key,), error))

    assert "violates check constraint" in line
    assert "cmp_012345..." in line
    assert "Failing row" not in line
    assert "or two)" not in line
