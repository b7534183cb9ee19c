"""Redis fails over, twice."""

import asyncio
import os
import signal

import redis

from compass_cli.stack.ports import HOST, free_port
from compass_client import Client
from tests.deployment.certificates import Certificates
from tests.deployment.drills import first_key
from tests.support.traffic import traffic
from tests.support.waiting import eventually


def start_redis(site, certificates):
    """A primary and its two replicas by port, and their Sentinel."""
    primary, *replicas, sentinel = (free_port() for _ in range(4))
    servers = {}
    for port in primary, *replicas:
        config = "requirepass secret\nmasterauth secret\nrepl-diskless-sync-delay 0\n"
        config += f"replicaof {HOST} {primary}" if port != primary else ""
        servers[port] = site.redis(port, certificates.redis_config(port) + config)
    config = f"""
        requirepass watchword
        sentinel monitor Primary {HOST} {primary} 1
        sentinel auth-pass Primary secret
        sentinel down-after-milliseconds Primary 1000
        sentinel failover-timeout Primary 2000
    """
    site.redis(sentinel, certificates.redis_config(sentinel) + config, "--sentinel")
    return servers, sentinel


async def test_pushes_resume_after_a_failover_and_nothing_is_lost(site, servers, caplog):
    certificates, urls = Certificates(site.folder / "certificates"), servers.migrated_database()
    nodes, port = start_redis(site, certificates)
    sentinel = redis.Redis(HOST, port, password="watchword", ssl=True, ssl_ca_certs=certificates.ca)
    site.env |= {
        "COMPASS_DATABASE_URL": urls.service,
        "COMPASS_REDIS_URL": f"rediss://:secret@Primary/1?ssl_ca_certs={certificates.ca}",
        "COMPASS_REDIS_SENTINELS": f"{HOST}:{free_port()}, {HOST}:{port}",
        "COMPASS_REDIS_SENTINEL_PASSWORD": "watchword",
    }
    api, _, sweeper = site.start("api", "worker", "sweeper")

    def primary():
        return nodes[sentinel.sentinel_master("Primary")["port"]]

    def can_fail_over():
        return any(
            replica["flags"] == "slave"
            and replica["master-link-status"] == "ok"
            and replica["master-port"] == primary().port
            for replica in sentinel.sentinel_slaves("Primary")
        )

    async with (
        Client(api.address, first_key(urls.service)) as admin,
        traffic(admin, caplog) as load,
    ):
        for fault in signal.SIGKILL, signal.SIGSTOP:
            await eventually(can_fail_over, 30)
            old = primary()
            os.kill(old.pid, fault)
            await eventually(lambda old=old: primary() is not old, 30)
            await load.flows()
        # Now only a task that the API queues and a worker takes can route a post.
        await asyncio.to_thread(sweeper.stop)
