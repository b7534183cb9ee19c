"""The services behind PgBouncer in transaction mode."""

from urllib.parse import urlsplit

from compass_cli.stack import unprivileged
from compass_cli.stack.ports import HOST, free_port
from compass_client import Client
from tests.deployment.drills import documented, first_key, installed
from tests.support.traffic import traffic


async def test_two_workspaces_share_pooled_connections(site, servers, caplog):
    direct, port = urlsplit(servers.migrated_database().service), free_port()
    users, config = site.folder / "userlist.txt", site.folder / "pgbouncer.ini"
    users.write_text(f'"{direct.username}" "{direct.password}"\n')
    (text,) = documented("pgbouncer.md", "ini")
    text = text.replace("db.example.com port=5432", f"{HOST} port={direct.port}")
    text = text.replace("dbname=compass", f"dbname={direct.path[1:]}").replace("6432", str(port))
    # So few connections that every one passes from client to client.
    text = text.replace("userlist.txt", str(users)).replace("pool_size = 10", "pool_size = 3")
    config.write_text(f"{text}unix_socket_dir =\n")
    site.serve([*unprivileged.command_prefix(), installed("pgbouncer", "pgbouncer"), config], port)
    pooled = f"postgresql://{direct.username}:{direct.password}@{HOST}:{port}/compass"
    site.env |= {"COMPASS_DATABASE_URL": pooled, "COMPASS_DATABASE_PREPARED_STATEMENTS": "0"}
    api, _, _ = site.start("api", "worker", "sweeper")

    async with (
        Client(api.address, first_key(direct.geturl())) as one,
        Client(api.address, first_key(direct.geturl(), "other")) as other,
        traffic(one, caplog),
        traffic(other, caplog) as load,
    ):
        await load.flows(posts=30)
    assert site.complaints() == []
