"""Every link is encrypted, and every client checks whom it has reached."""

import ssl
from contextlib import closing

import pytest
import redis
from celery import Celery

from compass_cli.stack.ports import HOST, free_port
from compass_client import Client, Unavailable
from compass_core.broker import redis_clients
from compass_core.db.schema import check_database
from compass_core.errors import StartupError
from compass_core.settings import Settings
from tests.deployment.certificates import Certificates
from tests.deployment.drills import first_key
from tests.mcp.support import over_http, texts
from tests.support.servers import Servers
from tests.support.traffic import traffic


def redis_over_tls(site, certificates):
    port = free_port()
    site.redis(port, f"{certificates.redis_config(port)}requirepass secret")
    return f"rediss://:secret@{HOST}:{port}/0"


async def test_mail_travels_over_tls_from_end_to_end(site, caplog):
    ours, others = Certificates(site.folder / "ours"), Certificates(site.folder / "others")
    with closing(Servers(site.folder)) as servers:
        unverified = servers.migrated_database().service
        ours.require_on(servers.postgres)
        database_url = f"{unverified}?sslmode=verify-full&sslrootcert={ours.ca}"
        site.env |= {
            "COMPASS_DATABASE_URL": database_url,
            "COMPASS_REDIS_URL": f"{redis_over_tls(site, ours)}?ssl_ca_certs={ours.ca}",
            "COMPASS_TLS_CERT_FILE": ours.cert,
            "COMPASS_TLS_KEY_FILE": ours.key,
            "COMPASS_TLS_CA_FILE": ours.ca,
        }
        # Without a sweeper, mail arrives only if all three clients of Redis work.
        api, _ = site.start("api", "worker")
        (web,) = site.start("web", COMPASS_URL=api.address)
        key, trust = first_key(database_url), ssl.create_default_context(cafile=ours.ca)

        async with (
            Client(api.address, key, ca_file=ours.ca) as admin,
            traffic(admin, caplog),
            over_http(f"https://{HOST}:{web.web_port}/mcp", key, verify=trust) as assistant,
        ):
            assert "0" in texts(await assistant.read_history(channel="load", limit=100))
        assert site.complaints() == []

        for address, ca in (api.address, others.ca), (f"localhost:{api.api_port}", ours.ca):
            async with Client(address, key, ca_file=ca, retry_for=0) as client:
                with pytest.raises(Unavailable):
                    await client.whoami()
        for right, wrong in (ours.ca, others.ca), (f"@{HOST}", "@localhost"):
            with pytest.raises(StartupError, match="certificate"):
                check_database(Settings(database_url=database_url.replace(right, wrong)))


@pytest.mark.parametrize(("name", "query"), [(HOST, ""), ("other.test", "?ssl_ca_certs={}")])
async def test_no_client_of_redis_accepts_an_unknown_issuer_or_another_name(site, name, query):
    certificates = Certificates(site.folder / "certificates", name)
    url = redis_over_tls(site, certificates) + query.format(certificates.ca)
    settings = Settings(database_url="postgresql://unused", redis_url=url)
    celery = Celery(set_as_current=False)
    celery.conf.update(redis_clients.celery_options(settings))

    with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
        redis_clients.blocking_client(settings).ping()
    with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
        await redis_clients.asyncio_client(settings).ping()
    with pytest.raises(Exception, match="certificate verify failed"):
        celery.connection_for_write().connect()
