"""A log that has gone back is noticed by itself, and one that has only been restarted is not."""

import shutil
import subprocess
from contextlib import closing, contextmanager
from datetime import timedelta

import grpc
import pytest

from compass_cli.stack.binaries import find_program
from compass_core.store.base import events
from compass_core.store.oversight import event_feed
from tests.events.test_subscribe import resume_point, texts
from tests.support.fleet import Fleet
from tests.support.listener import Listener
from tests.support.servers import Servers
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


class Site:
    """An API node on a PostgreSQL of its own. It stays up unless the database is emptied."""

    def __init__(self, servers, fleet, folder):
        self.servers, self.fleet, self.folder = servers, fleet, folder
        self.world = fleet.world()
        self.admin = self.world.admin
        self.channel_id = self.world.agent("scout").home_channel_id
        self.post("opens the topic")

    def post(self, *texts):
        for text in texts:
            self.admin.post(self.channel_id, text)

    def see(self, stream, text):
        self.post(text)
        return stream.through(lambda frame: texts([frame]) == [text])[-1]

    def wait_until_it_serves(self):
        def serves():
            try:
                return self.admin.ListAccounts()
            except grpc.RpcError:
                return False

        self.fleet.database.engine.dispose()
        wait_until(serves, timeout=30)

    @contextmanager
    def stopped(self):
        self.servers.postgres.stop()
        yield
        self.servers.postgres.start()
        self.wait_until_it_serves()

    def restart(self):
        with self.stopped():
            pass

    def copy_folder(self):
        live, copy = self.folder / "postgres", self.folder / f"copy-{self.world.id}"
        with self.stopped():
            subprocess.run(["cp", "-a", live, copy], check=True)

        def restore():
            with self.stopped():
                shutil.rmtree(live)
                subprocess.run(["cp", "-a", copy, live], check=True)

        return restore

    def dump(self):
        urls, file = self.fleet._urls, self.folder / "dump"
        dump = [find_program("pg_dump"), "-Fc", "--enable-row-security", "-f", file, urls.owner]
        subprocess.run(dump, check=True)

        def restore():
            self.fleet.api.stop()
            self.servers.drop_database(urls)
            self.servers.postgres.ensure_database(urls.owner.rpartition("/")[2])
            subprocess.run([find_program("pg_restore"), "-1", "-d", urls.owner, file], check=True)
            self.fleet.api.start()
            self.wait_until_it_serves()

        return restore


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rewind")
    with (
        closing(Servers(folder)) as servers,
        closing(Fleet(servers, servers.redis, folder, database_pool_size=1)) as fleet,
    ):
        fleet.start_api()
        yield servers, fleet, folder


@pytest.fixture
def site(running):
    return Site(*running)


def assert_resync(stream):
    wait_until(lambda: stream.frames)
    assert [frame.WhichOneof("payload") for frame in stream.frames] == ["resync_required"]
    assert stream.ended() == grpc.StatusCode.OK


@pytest.mark.parametrize("back_up", [Site.copy_folder, Site.dump])
def test_a_restore_is_a_resync_however_far_the_log_has_grown(site, subscribe, back_up):
    first = subscribe(site.admin)
    kept = resume_point(first, site.see(first, "kept"))
    first.close()
    restore = back_up(site)
    lost = []
    # The second round loses what followed the first restore of the same backup.
    for _ in range(2):
        stream = subscribe(site.admin, **kept)
        lost.append(resume_point(first, site.see(stream, "lost")))
        stream.close()

        restore()

        assert_resync(subscribe(site.admin, **lost[-1]))
        site.post("a", "b", "c")
        for point in lost:
            assert_resync(subscribe(site.admin, **point))
    assert texts(subscribe(site.admin, **kept).drained(site.admin)) == ["a", "b", "c"]


def test_a_stream_that_stays_open_through_a_rewind_is_told(site, subscribe):
    stream = subscribe(site.admin)
    site.see(stream, "lost")

    # As a node sees a quick failover. A real outage may end the stream first, as UNAVAILABLE.
    with site.fleet.database.transaction(site.world.id) as conn:
        conn.exec_driver_sql(f"DELETE FROM events WHERE seq > {stream.first.snapshot_seq}")
        conn.exec_driver_sql(f"UPDATE event_heads SET head = {stream.first.snapshot_seq}")

    assert stream.ended() == grpc.StatusCode.OK
    assert stream.frames[-1].HasField("resync_required")
    assert site.see(subscribe(site.admin), "live").seq


def test_restarts_force_no_resync_on_a_watcher_that_keeps_its_first_epoch(site, subscribe):
    first = subscribe(site.admin)
    point = resume_point(first)
    first.close()
    for _ in range(2):
        site.post("before")
        site.restart()

        stream = subscribe(site.admin, **point)
        point = resume_point(first, site.see(stream, "after"))
        stream.close()

        assert texts(stream.frames) == ["before", "after"]


def test_skipped_numbers_are_forgotten_with_the_events_around_them(site):
    site.restart()
    site.post("after")

    with site.fleet.database.transaction(site.world.id) as conn:
        head = event_feed.catch_up(conn).head
        skipped = "SELECT NOT isempty(skipped) FROM event_heads"
        assert conn.exec_driver_sql(skipped).scalar_one()
        events.prune_events(conn, timedelta(0), 1_000)

        assert not conn.exec_driver_sql(skipped).scalar_one()
        assert events.continues_from(conn, head)
        assert not events.continues_from(conn, 2**31)


def test_an_agent_that_listens_through_a_restore_gets_what_is_posted_next(site):
    site.fleet.start_sweeper()
    agent = site.world.agent("reader")
    with closing(Listener(site.world)) as first:
        first.attach(agent)
        restore = site.copy_folder()
        first.ended()
    with closing(Listener(site.world)) as before:
        before.attach(agent)
        site.admin.post(agent.home_channel_id, "taken back")
        assert before.texts(agent, 1) == ["taken back"]

        restore()
        assert before.ended()[0] == grpc.StatusCode.UNAVAILABLE

    with closing(Listener(site.world)) as after:
        after.attach(agent)
        site.admin.post(agent.home_channel_id, "in its place")
        assert after.texts(agent, 1) == ["in its place"]


def test_a_node_forgets_a_name_whose_membership_a_restore_has_lost(site):
    channel = site.world.channel("hall")
    site.admin.post(channel, "opens the topic")
    restore = site.copy_folder()
    site.admin.UpdateChannelMembers(channel_id=channel.id, add_member_handles=["scout"])

    def unresolved():
        return site.admin.post(channel, "@scout go").unresolved_mentions

    assert unresolved() == []
    restore()

    assert unresolved() == ["scout"]
