"""A private Redis server on loopback. It saves nothing, since it holds nothing of record."""

import secrets
from pathlib import Path

import redis

from compass_cli.stack.binaries import find_program
from compass_cli.stack.child import Child
from compass_cli.stack.files import write_private
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.reaper import Reaper


class Redis(Child):
    def __init__(self, folder: Path, logs: Path, reaper: Reaper) -> None:
        self.port = free_port()
        password = secrets.token_hex(24)
        self.url = f"redis://:{password}@{HOST}:{self.port}/0"
        folder.mkdir(mode=0o700, exist_ok=True)
        # In a file, because every user can read a command line.
        config = folder / "redis.conf"
        write_private(config, f'bind {HOST}\nport {self.port}\nrequirepass {password}\nsave ""\n')
        argv = [find_program("redis-server"), str(config), "--dir", str(folder)]
        super().__init__("redis", argv, {"LC_ALL": "C"}, logs, reaper)

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def is_ready(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except (redis.ConnectionError, redis.TimeoutError):
            return False
