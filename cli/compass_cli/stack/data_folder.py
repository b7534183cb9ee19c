"""The folder in which a local fleet lasts from one run to the next."""

import fcntl
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from compass_cli.stack.files import write_private
from compass_cli.stack.postgres import new_passwords
from compass_core.encryption import new_key
from compass_core.errors import StartupError
from compass_core.settings import parse_keys

# Raise it when the layout or PostgreSQL's major version changes.
FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int


class _State(_Versioned):
    passwords: dict[str, str]
    admin_key: str = ""


class DataFolder:
    def __init__(self, path: Path, children_lock: int) -> None:
        self.children_lock = children_lock
        self.env_file = path / "env"
        self.logs = path / "logs"
        self.postgres = path / "postgres"
        self.redis = path / "redis"
        # Emptied at each start, since a service that is killed leaves its temporary files behind.
        self.scratch = path / "scratch"
        self._state_file = path / "fleet.json"
        self._keys_file = path / "encryption.keys"
        self.state = self._read_state() if self._state_file.exists() else self._new_state()
        self.save_state()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(mode=0o700, exist_ok=True)
        self.logs.mkdir(mode=0o700, exist_ok=True)
        for log in self.logs.glob("*.log"):
            log.replace(log.with_suffix(".previous"))

    def save_state(self) -> None:
        write_private(self._state_file, msgspec.json.encode(self.state).decode())

    def encryption_keys(self) -> str:
        """Made on first use."""
        if not self._keys_file.exists():
            write_private(self._keys_file, f"{new_key()}\n")
        text = self._keys_file.read_text(errors="replace")
        with suppress(ValueError):
            if keys := parse_keys(text):
                return ",".join(keys)
        raise StartupError(
            f"{self._keys_file} must hold keys of 64 hex digits, one on each line. Restore it from "
            "a backup, or delete it and set each webhook again."
        )

    def write_env(self, env: Mapping[str, str]) -> None:
        write_private(self.env_file, "".join(f"{name}={value}\n" for name, value in env.items()))

    def _new_state(self) -> _State:
        for entry in (self.env_file, self.logs, self.postgres, self.redis, self.scratch):
            if entry.exists():
                raise StartupError(
                    f"{entry} is in the way: without {self._state_file.name} beside it, this is "
                    "not a Compass data folder. Choose another with --data."
                )
        return _State(FORMAT, new_passwords())

    def _read_state(self) -> _State:
        text = self._state_file.read_bytes()
        try:
            found = msgspec.json.decode(text, type=_Versioned).format
            if found != FORMAT:
                raise StartupError(
                    f"{self._state_file.parent} has format {found}, and this release reads format "
                    f"{FORMAT}. Use the release that made it, or choose another with --data."
                )
            return msgspec.json.decode(text, type=_State)
        except msgspec.DecodeError as error:
            raise StartupError(
                f"{self._state_file} is damaged ({error}). Restore it from a backup, or choose "
                "another folder with --data."
            ) from None


@contextmanager
def open_data_folder(path: Path) -> Iterator[DataFolder]:
    """Create or reopen the folder, for this process alone."""
    path = path.absolute()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        up_lock = (path / "up.lock").open("a")
    except OSError as error:
        raise StartupError(
            f"Cannot keep data in {path}: {error.strerror}. Choose another folder with --data."
        ) from None
    with up_lock, (path / "children.lock").open("a") as children_lock:
        try:
            fcntl.flock(up_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(
                f"Another `compass up` is already running on {path}. "
                "Stop it, or choose another folder with --data."
            ) from None
        # If the last run was killed, its reaper holds this until that run's servers have stopped.
        fcntl.flock(children_lock, fcntl.LOCK_EX)
        yield DataFolder(path, children_lock.fileno())
