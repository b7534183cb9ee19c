"""Real servers and services for the tests. Each fixture starts only when a test asks for it."""

import os
import signal
from contextlib import closing

import pytest

from compass_cli.stack.redis import Redis
from compass_core.db.database import Database
from tests.support.fleet import Fleet
from tests.support.listener import Listener
from tests.support.servers import Servers, settings_for

_LOG_SIZES = pytest.StashKey[dict]()
_LOG_TAIL_BYTES = 20_000


def pytest_configure():
    # A shell's background job ignores these, and the programs that tests start would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    # A developer's shell may point at a real fleet, which no test should ever reach.
    for name in list(os.environ):
        if name.startswith("COMPASS_") and name != "COMPASS_SERVER_PATH":
            del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        # Starting its services alone takes seconds.
        if "own_fleet" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as servers:
        yield servers


@pytest.fixture(scope="session")
def fleet(servers, tmp_path_factory):
    """One of each service, shared by every test that does not disturb them."""
    folder = tmp_path_factory.mktemp("fleet")
    with closing(Fleet(servers, servers.redis, folder, post_rate=1e6, post_burst=10**6)) as fleet:
        fleet.start_all()
        yield fleet


@pytest.fixture
def world(fleet):
    """A new workspace in the shared fleet."""
    with closing(fleet.world()) as world:
        yield world


@pytest.fixture
def own_fleet(servers, tmp_path_factory):
    """A private database and Redis, with no service started."""
    folder = tmp_path_factory.mktemp("fleet")
    redis = Redis(folder / "redis", folder, servers.reaper)
    redis.start()
    with closing(Fleet(servers, redis, folder)) as fleet:
        yield fleet
    redis.kill()


@pytest.fixture(scope="session")
def store_settings(servers):
    return settings_for(
        servers.migrated_database(), redis_url=servers.redis.url, redis_prefix="store"
    )


@pytest.fixture(scope="session")
def store(store_settings):
    """A migrated database that no service touches, as the services' role."""
    with closing(Database(store_settings)) as database:
        yield database


def _log_files(item):
    fleets = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Fleet)]
    return [service.log_file for fleet in fleets for service in fleet.services]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    item.stash[_LOG_SIZES] = {file: file.stat().st_size for file in _log_files(item)}
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show what the services logged during a test that failed."""
    report = yield
    if report.failed and report.when != "teardown":
        for file in _log_files(item):
            logged = file.read_bytes()[item.stash.get(_LOG_SIZES, {}).get(file, 0) :]
            if logged:
                tail = logged[-_LOG_TAIL_BYTES:].decode(errors="replace")
                report.sections.append((f"Log of {file.stem}", tail))
    return report


@pytest.fixture
def listen():
    """Opens streams, attached as the agents given, and closes them after the test."""
    opened = []

    def open_stream(*agents, world=None, address=None, confirm=True, metadata=(), **attach):
        opened.append(Listener(world or agents[0].world, address, confirm, metadata))
        return opened[-1].attach(*agents, **attach) if agents else opened[-1]

    yield open_stream
    for listener in opened:
        listener.close()
