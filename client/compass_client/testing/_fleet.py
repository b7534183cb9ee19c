"""A real fleet for tests, in which each has a workspace of its own."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from compass_client._sync import SyncClient


@dataclass(frozen=True)
class Fleet:
    url: str
    http_url: str
    workspace: str
    # Of the workspace's admin.
    key: str = field(repr=False)
    admin: SyncClient

    def agent(self, handle: str, *, parent: str = "") -> str:
        """Create an agent, and return its key."""
        self.admin.create_agent(handle, parent=parent)
        return self.admin.create_key(handle).secret


@contextmanager
def running_fleet(folder: Path) -> Iterator[dict[str, str]]:
    """Gives its variables. It is a process, as the server may have another version of this SDK."""
    command = [sys.executable, "-P", "-m", "compass_cli", "up", "--port=0", "--http-port=0"]
    # The shell may have those of a real fleet.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("COMPASS_") or name == "COMPASS_SERVER_PATH"
    }
    with subprocess.Popen([*command, f"--data={folder}"], env=env, stdout=subprocess.PIPE) as up:
        try:
            if not (up.stdout and up.stdout.readline()):
                raise RuntimeError("`compass up` did not start. Its standard error says why.")
            yield dict(line.split("=", 1) for line in (folder / "env").read_text().splitlines())
        finally:
            up.terminate()


@contextmanager
def new_workspace(variables: dict[str, str]) -> Iterator[Fleet]:
    """With a new person too, since an agent's handle is its owner's in every workspace."""
    url, name = variables["COMPASS_URL"], f"test-{secrets.token_hex(4)}"
    with SyncClient(url, variables["COMPASS_KEY"], workspace="", tls=False) as founder:
        founder.create_workspace(name)
        invite = founder.in_workspace(name).create_user(name).invite_code
        key = founder.with_key("").redeem_invite(invite).secret
        founder.in_workspace(name).set_member_role(name, "admin")
        yield Fleet(url, variables["COMPASS_HTTP_URL"], name, key, founder.with_key(key))
