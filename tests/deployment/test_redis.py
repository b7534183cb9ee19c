"""Redis as providers run it: behind one address that fails over, with users, or as a cluster."""

import asyncio
import re
from contextlib import closing

import pytest
import redis

from compass_cli.common.scraping import get
from compass_cli.stack.ports import HOST, free_port
from compass_client import Client, Listener
from compass_core.broker.broker import REPLAY_TASK, Broker
from compass_core.broker.redis_check import check_redis
from compass_core.errors import StartupError
from compass_core.mail.announcements import Changed
from tests.deployment.drills import first_key, settings_at, start_redis
from tests.support.command import error_line, run_compass
from tests.support.traffic import traffic
from tests.support.waiting import eventually, wait_until

ENOUGH = "~compass:* &compass:* +@all -@dangerous -@admin"
USER = f"user compass on >secret {ENOUGH}"


def fail_over(site, port, *, follows):
    """The address leads to a new primary, and open connections stay with the old one."""
    aside = free_port()
    with redis.Redis(HOST, port) as old, redis.Redis(HOST, start_redis(site, USER)) as new:
        new.ping()
        old.config_set("port", aside)
        new.config_set("port", port)
        old.replicaof(HOST, port if follows else free_port())


@pytest.mark.parametrize("follows", [True, False])
async def test_pushes_and_attaches_resume_after_a_failover(site, servers, caplog, follows):
    port, urls = start_redis(site, USER), servers.migrated_database()
    site.env = {
        "COMPASS_DATABASE_URL": urls.service,
        "COMPASS_REDIS_URL": f"redis://compass:secret@{HOST}:{port}/0",
    }
    # Without a sweeper, mail arrives only if every client has moved.
    api, worker = site.start("api", "worker")

    async with (
        Client(api.address, first_key(urls.service)) as admin,
        traffic(admin, caplog) as load,
        Listener(admin) as listener,
    ):
        await admin.create_agent("late")
        key = (await admin.create_key(agent="late")).secret
        await asyncio.to_thread(fail_over, site, port, follows=follows)

        async with asyncio.timeout(10):
            await load.flows()
            await admin.post("late", "owed")
            await eventually(admin.with_key(key).fetch)
            await listener.add(key)
            assert [each.text for each in (await anext(aiter(listener))).deliveries] == ["owed"]
        await eventually(lambda: get(worker.metrics_port, "/readyz")[0] == 200)


def test_a_broker_that_only_publishes_reads_or_queues_follows_too(site):
    port = start_redis(site)
    publisher, reader, producer = (Broker(settings_at(f"redis://{HOST}:{port}")) for _ in range(3))
    with closing(publisher), closing(reader), closing(producer):
        publisher.tell_node("one", Changed([]))
        producer.request_replay(REPLAY_TASK)
        producer.request_wake_ups("main", ["scout"])
        assert not reader.wake_queue_is_empty()

        fail_over(site, port, follows=False)

        with redis.Redis(HOST, port) as new, new.pubsub() as node:
            node.subscribe("compass:node:one")
            assert wait_until(node.get_message)["type"] == "subscribe"
            publisher.tell_node("one", Changed([]))
            assert wait_until(node.get_message)["type"] == "message"
        assert reader.wake_queue_is_empty()
        producer.request_replay(REPLAY_TASK)
        assert reader.queue_depths() == {"route": 0, "replay": 1, "wake": 0}


def test_a_worker_is_unready_while_the_address_leads_to_a_replica(site, servers):
    port = start_redis(site)
    (worker,) = site.start(
        "worker",
        COMPASS_DATABASE_URL=servers.migrated_database().service,
        COMPASS_REDIS_URL=f"redis://{HOST}:{port}",
    )
    with redis.Redis(HOST, port) as server:
        server.replicaof(HOST, free_port())
        wait_until(lambda: "Redis does not answer" in get(worker.metrics_port, "/readyz")[1])
        server.replicaof("NO", "ONE")
    wait_until(worker.is_ready)


@pytest.mark.parametrize("command", ["api", "worker", "waker", "sweeper"])
def test_each_service_refuses_a_user_without_channels(site, servers, command):
    port = start_redis(site, "user compass on >hunter2 ~* +@all")
    env = {
        "COMPASS_DATABASE_URL": servers.migrated_database().service,
        "COMPASS_REDIS_URL": f"redis://compass:hunter2@{HOST}:{port}",
        "COMPASS_API_ADDRESS": f"{HOST}:0",
    }

    error = error_line(run_compass(command, env=env))

    assert ENOUGH in error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    ("config", "database", "cure"),
    [
        ("user me on >secret ~other:* &* +@all", 0, ENOUGH),
        ("user me on >secret %R~* &* +@all", 0, ENOUGH),
        ("user me on >secret ~* &compass:node:* +@all", 0, ENOUGH),
        *(
            (f"user me on >secret ~* &* +@all -{command}", 1, ENOUGH)
            for command in ("eval", "brpop", "subscribe", "multi", "select", "ping")
        ),
        ('user me on >secret ~* &* +@all\nrename-command EVAL ""', 0, "EVAL"),
        ("user me on >secret ~* &* +@all\ndatabases 1", 1, "number in COMPASS_REDIS_URL"),
        ("user me on >secret ~* &* +@all\ncluster-enabled yes", 0, "cluster mode off"),
        ("user me on >secret ~* &* +@all\ncluster-enabled yes", 1, "cluster mode off"),
    ],
)
def test_a_redis_that_cannot_serve_is_refused_with_the_cure(site, config, database, cure):
    port = start_redis(site, f"cluster-port {free_port()}\n{config}")

    with pytest.raises(StartupError, match=re.escape(cure)):
        check_redis(settings_at(f"redis://me:secret@{HOST}:{port}/{database}"))


def test_a_redis_that_may_recover_is_let_through_and_left_untouched(site):
    check_redis(settings_at(f"redis://{HOST}:{free_port()}"))
    # A password may be in the middle of being changed.
    check_redis(settings_at(f"redis://:old@{HOST}:{start_redis(site, 'requirepass new')}"))
    for config in f"replicaof {HOST} {free_port()}", "maxmemory 1", "":
        port = start_redis(site, config)

        check_redis(settings_at(f"redis://{HOST}:{port}"))

        with redis.Redis(HOST, port) as server:
            assert server.dbsize() == 0
