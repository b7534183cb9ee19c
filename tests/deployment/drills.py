"""What the drills share: a fleet set up as in production, outside programs, and the manual."""

import os
import re
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path

from compass_cli.stack.binaries import find_program
from compass_cli.stack.child import Child, start_together
from compass_cli.stack.ports import HOST, free_port, is_listening
from compass_core.db.database import Database
from compass_core.settings import Settings
from compass_core.store.identity import workspaces
from tests.support.fleet import Service

_PAGES = Path(__file__).parents[2] / "docs/operate"


def documented(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (_PAGES / page).read_text(), re.DOTALL)


def installed(program, package):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    assert found, f"There is no `{program}`. Install the package {package}."
    return found


def first_key(database_url, slug="main"):
    database = Database(Settings(database_url=database_url))
    with closing(database), database.transaction(None) as conn:
        return workspaces.bootstrap(conn, slug, f"{slug}-admin")


def terminate(service):
    process = service._process
    os.kill(service.pid, signal.SIGTERM)
    assert process.wait(timeout=20) == 0, service.name


def unexpected_in_upgrade(site):
    # A stopping worker may have just taken a task, which it puts back for the other.
    expected = "cached plan", "Requeuing undeliverable message"
    return [line for line in site.complaints() if not any(each in line for each in expected)]


class Server(Child):
    def __init__(self, argv, port, site):
        self.port = port
        super().__init__(f"server-{port}", list(map(str, argv)), {}, site.folder, site.reaper)

    def is_ready(self):
        return is_listening(self.port)


class Site:
    """Processes that are configured by variables alone, and are killed when it closes."""

    def __init__(self, servers, folder):
        self.folder, self.reaper = folder, servers.reaper
        self.env = {"COMPASS_REDIS_URL": servers.redis.url, "COMPASS_REDIS_PREFIX": folder.name}
        self.children = []

    def start(self, *commands, python=sys.executable, **env):
        services = [
            Service(
                command,
                {**os.environ, "TMPDIR": str(self.folder), **self.env, **env},
                self.folder,
                self.reaper,
                api_port=free_port() if command == "api" else None,
                web_port=free_port() if command == "web" else None,
                name=f"{command}-{len(self.children) + number}",
                python=python,
            )
            for number, command in enumerate(commands)
        ]
        self.children += services
        start_together(services)
        return services

    def serve(self, argv, port):
        self.children.append(server := Server(argv, port, self))
        server.start()
        return server

    def redis(self, port, config, *options):
        file = self.folder / f"redis-{port}.conf"
        file.write_text(f"bind {HOST}\ndir {self.folder}\ndbfilename {port}.rdb\n{config}\n")
        return self.serve([find_program("redis-server"), file, *options], port)

    def nginx(self, port, http):
        """`http` is the inside of that block of its configuration."""
        config = self.folder / "nginx.conf"
        folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config.write_text(f"""
            daemon off; master_process off; pid nginx.pid;
            events {{}}
            http {{
                {" ".join(f"{name}_temp_path {name};" for name in folders)}
                {http}
            }}
        """)
        nginx = installed("nginx", "nginx-light")
        return self.serve([nginx, "-p", self.folder, "-c", config, "-e", "stderr"], port)

    def complaints(self):
        """What the services logged as a warning or worse."""
        return [
            f"{child.name}: {line}"
            for child in self.children
            if isinstance(child, Service)
            for line in child.log().splitlines()
            if re.search("WARNING|ERROR|CRITICAL|Traceback", line)
            # Celery's, when the tests run as root.
            and "superuser privileges" not in line
        ]

    def close(self):
        for child in reversed(self.children):
            child.kill()
            # pytest shows this if the test failed.
            print(f"--- {child.name}\n{child.log_file.read_text(errors='replace')[-3_000:]}")


def start_redis(site, config=""):
    port = free_port()
    site.redis(port, f"port {port}\nrepl-diskless-sync-delay 0\n{config}")
    return port


def settings_at(url):
    return Settings(database_url="postgresql://unused", redis_url=url)
