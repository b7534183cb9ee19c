"""A PostgreSQL that is frozen, read-only or full is refused promptly, and then recovered from."""

import socket
from contextlib import closing, contextmanager

import grpc
import psutil
import pytest

from compass_cli.common.scraping import get
from compass_cli.stack.ports import HOST
from compass_core.db.database import Database, engine_url
from compass_core.db.errors import Outage
from compass_core.db.queries import execute
from compass_core.settings import Settings
from tests.delivery.helpers import assert_nothing_before_marker, make_team
from tests.support.errors import refused
from tests.support.faults import family, frozen, raising, reconnected_under, slow_or_failing
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def post_until_taken(team, text):
    def post():
        try:
            return team.admin.post(team.channel, text, client_request_id=text)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise

    return wait_until(post)


def test_a_frozen_database_makes_posts_unavailable_and_not_late(servers, own_fleet, listen):
    own_fleet.start_all()
    team = make_team(own_fleet.world())
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)

    with frozen(family(servers.postgres)):
        for _ in range(3):
            with refused("UNAVAILABLE", "database is unavailable"):
                team.admin.post(team.channel, "once", client_request_id="once")

    post_until_taken(team, "once")
    assert stream.texts(team.dev, 1) == ["once"]


def test_a_server_list_is_followed_past_one_that_has_gone_silent(servers, own_fleet):
    with socket.create_server((HOST, 0)) as silent:
        url = engine_url(own_fleet.settings.database_url)
        hosts = [f"{HOST}:{port}" for port in (silent.getsockname()[1], url.port)]
        url = url._replace(host=None, port=None).update_query_dict({"host": hosts})
        settings = Settings(database_url=url.render_as_string(hide_password=False))

        with closing(Database(settings)) as database, database.transaction(None) as conn:
            # Long enough for the watchdog to get past the silent one too.
            assert execute(conn, "SELECT 1 FROM pg_sleep(7)").fetchone() == (1,)


def test_a_lost_synchronous_standby_makes_posts_unavailable(servers, own_fleet):
    own_fleet.start_api()
    team = make_team(own_fleet.world())

    with reconfigured(servers, "synchronous_standby_names", "gone"):
        wait_until(lambda: get(own_fleet.api.metrics_port, "/readyz")[0] == 503, 30)
        with refused("UNAVAILABLE"):
            team.post("refused")

    post_until_taken(team, "taken")
    assert "synchronous standby" in own_fleet.api.log()


def test_a_slow_statement_is_waited_for_and_a_lost_one_is_not(database):
    with database.transaction(None) as conn:
        (pid,) = execute(conn, "SELECT pg_backend_pid() FROM pg_sleep(2.5)").fetchone()

    with frozen([psutil.Process(pid)]), pytest.raises(Outage), database.transaction(None):
        pass

    with database.transaction(None) as conn:
        assert execute(conn, "SELECT pg_backend_pid()").fetchone() != (pid,)


def read_only_from_connecting(servers, fleet):
    """Connections that are made meanwhile would stay read-only for as long as they lived."""
    name = "default_transaction_read_only"
    return reconnected_under(servers, fleet, f"SET {name} = on", f"RESET {name}")


def turned_read_only(servers, _fleet):
    return reconfigured(servers, "default_transaction_read_only", "on")


@contextmanager
def reconfigured(servers, name, value):
    with servers.postgres.connect_as_superuser() as conn:
        conn.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        try:
            conn.execute("SELECT pg_reload_conf()")
            yield
        finally:
            conn.execute(f"ALTER SYSTEM RESET {name}")
            conn.execute("SELECT pg_reload_conf()")


def test_a_read_only_database_shows_in_probes_and_heals(servers, own_fleet, listen):
    own_fleet.start_all()
    team = make_team(own_fleet.world())
    stream = listen(team.dev)
    assert_nothing_before_marker(stream, team.dev)

    def all_say(status):
        services = own_fleet.services
        wait_until(lambda: all(get(each.metrics_port, "/readyz")[0] == status for each in services))

    for fault in read_only_from_connecting, turned_read_only:
        with fault(servers, own_fleet):
            all_say(503)
            for _ in range(3):
                with refused("UNAVAILABLE"):
                    team.post("refused")

        post_until_taken(team, fault.__name__)
        assert stream.texts(team.dev, 1) == [fault.__name__]
        all_say(200)
    assert "read-only" in own_fleet.api.log()


def test_a_full_disk_is_logged_once_and_not_for_each_post(own_fleet):
    api = own_fleet.start_api()
    team = make_team(own_fleet.world())

    with slow_or_failing(own_fleet, "INSERT", "messages", raising("53100")):
        for _ in range(20):
            with refused("UNAVAILABLE"):
                team.dev.post(team.channel, "no room")

    assert api.log().count("on purpose") == 1
