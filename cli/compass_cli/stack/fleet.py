"""Starts the servers and the services in order, and stops them in reverse."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from compass_cli.stack.child import start_together, stop_together
from compass_cli.stack.data_folder import DataFolder, open_data_folder
from compass_cli.stack.disk import blaming_a_full_disk
from compass_cli.stack.metrics import serving_metrics
from compass_cli.stack.ports import HOST, claim_port, free_port
from compass_cli.stack.postgres import OWNER, SERVICE, Postgres
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis
from compass_cli.stack.service import Service
from compass_cli.stack.supervisor import supervising
from compass_core.db import schema
from compass_core.db.database import Database
from compass_core.encryption import Keyring
from compass_core.errors import AlreadyExists, StartupError
from compass_core.settings import Settings, load_settings
from compass_core.store.identity import workspaces
from compass_core.store.webhooks import stored_webhooks

_DATABASE = "compass"
# A shell may hold these for another fleet.
_NOT_INHERITED = (
    "COMPASS_API_ADDRESS",
    "COMPASS_KEY",
    "COMPASS_METRICS_ADDRESS",
    "COMPASS_MIGRATION_DATABASE_URL",
    "COMPASS_WEB_ADDRESS",
)


@dataclass(frozen=True)
class LocalFleet:
    env: dict[str, str] = field(repr=False)
    env_file: Path
    owner_url: str = field(repr=False)
    services: Mapping[str, Service]


@contextmanager
def local_fleet(
    data_dir: str | Path, port: int = 0, http_port: int = 0, settings: Mapping[str, str] = {}
) -> Iterator[LocalFleet]:
    """Run a fleet until the block ends. `settings` adds COMPASS_* variables, by full name."""
    if port == http_port != 0:
        raise StartupError(f"--port and --http-port are both {port}. Give each its own.")
    with ExitStack() as stack:
        with blaming_a_full_disk(Path(data_dir).absolute()):
            fleet = _start(stack, Path(data_dir), port, http_port, settings)
        yield fleet


def _start(
    stack: ExitStack, data_dir: Path, port: int, http_port: int, settings: Mapping[str, str]
) -> LocalFleet:
    folder = stack.enter_context(open_data_folder(data_dir))
    port, http_port = claim_port(port, "--port"), claim_port(http_port, "--http-port")
    reaper = stack.enter_context(closing(Reaper(keep_open=[folder.children_lock])))

    redis = Redis(folder.redis, folder.logs, reaper)
    postgres = Postgres(folder.postgres, folder.state.passwords, folder.logs, reaper)
    stores = {
        "COMPASS_DATABASE_URL": postgres.url(SERVICE, _DATABASE),
        "COMPASS_REDIS_URL": redis.url,
    }
    inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
    service_env = {**inherited, **settings, **stores, "TMPDIR": str(folder.scratch)}
    if not service_env.get("COMPASS_ENCRYPTION_KEYS", "").strip():
        service_env["COMPASS_ENCRYPTION_KEYS"] = folder.encryption_keys()
    setup_settings = _settings_in(
        {**service_env, "COMPASS_MIGRATION_DATABASE_URL": postgres.url(OWNER, _DATABASE)}
    )

    servers = [redis, postgres]
    stack.callback(stop_together, servers)
    start_together(servers)
    postgres.ensure_database(_DATABASE)
    _prepare_database(setup_settings, folder)

    # The web node has the HTTP port, and passes on the metrics that are merged here.
    merged_port = free_port()
    web_env = {**inherited, **settings, **_api_variables(port, setup_settings)}
    web_options = ["--fleet-metrics-port", str(merged_port)]
    services = [
        Service("api", service_env, folder.logs, reaper, api_port=port),
        Service("worker", service_env, folder.logs, reaper),
        Service("waker", service_env, folder.logs, reaper),
        Service("sweeper", service_env, folder.logs, reaper),
        Service("web", web_env, folder.logs, reaper, web_port=http_port, options=web_options),
    ]
    stack.enter_context(serving_metrics(services, merged_port))
    stack.callback(stop_together, services)
    start_together(services)
    stack.enter_context(supervising([*servers, *services], data_dir.absolute()))

    scheme = "https" if setup_settings.tls_cert_file else "http"
    env = {
        "COMPASS_URL": f"{HOST}:{port}",
        "COMPASS_KEY": folder.state.admin_key,
        "COMPASS_HTTP_URL": f"{scheme}://{HOST}:{http_port}",
        **stores,
    }
    folder.write_env(env)
    by_name = {service.name: service for service in services}
    return LocalFleet(env, folder.env_file, postgres.url(OWNER, _DATABASE), by_name)


def _api_variables(port: int, settings: Settings) -> dict[str, str]:
    """How the web node reaches this fleet's API, whatever the shell says about another."""
    tls = "on" if settings.tls_cert_file else "off"
    return {"COMPASS_URL": f"{HOST}:{port}", "COMPASS_TLS": tls}


def _settings_in(env: Mapping[str, str]) -> Settings:
    """Judge the variables as the services will, before anything has been started."""
    before = dict(os.environ)
    os.environ.update(env)
    try:
        for name in before.keys() - env.keys():
            del os.environ[name]
        return load_settings()
    finally:
        for name in env.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _prepare_database(settings: Settings, folder: DataFolder) -> None:
    schema.migrate(settings)
    with closing(Database(settings)) as database:
        with suppress(AlreadyExists), database.transaction(None) as conn:
            folder.state.admin_key = workspaces.bootstrap(conn, "main", "admin")
            # Before the commit: a crash in between must not leave an admin whose key nobody has.
            folder.save_state()
        # No service runs yet, so none can lack the first key.
        stored_webhooks.encrypt_under_first_key(database, Keyring(settings.encryption_keys))
