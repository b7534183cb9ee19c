"""Where a project's hooks find Compass, and their key. It is kept outside the project."""

import hashlib
import json
import os
from typing import NamedTuple


class Connection(NamedTuple):
    # Also holds the state of its sessions.
    folder: str
    url: str
    key: str
    workspace: str
    is_loopback: bool
    tls: bool
    ca_file: str
    # Set if `compass connect` made the key, and so should revoke it.
    key_id: str = ""

    def __repr__(self) -> str:
        return f"<Connection to {self.url}>"

    def variables(self) -> dict[str, str]:
        return {
            "COMPASS_URL": self.url,
            "COMPASS_KEY": self.key,
            "COMPASS_WORKSPACE": self.workspace,
            "COMPASS_TLS": "on" if self.tls else "off",
            "COMPASS_TLS_CA_FILE": self.ca_file,
        }


class NotConnected(OSError):
    pass


def file_in(folder: str) -> str:
    return os.path.join(folder, "connection.json")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def folder_for(label: str, identity: str) -> str:
    import platformdirs

    name = f"{label}-{digest(identity)}"
    return os.path.join(platformdirs.user_data_dir("compass"), "connections", name)


def load(folder: str) -> Connection:
    try:
        with open(file_in(folder), "rb") as file:
            return Connection(**json.load(file) | {"folder": folder})
    except (FileNotFoundError, ValueError, TypeError):
        raise NotConnected(
            f"{folder} holds no connection. Run `compass connect` in the project folder."
        ) from None


def from_variables(workspace: str | None = None, *, or_local_admin: bool = False) -> Connection:
    from compass_client import SettingsError
    from compass_client._settings import given_key, resolve_settings

    try:
        key = None if or_local_admin else given_key()
        endpoint, credentials = resolve_settings(None, key, workspace, None, None)
    except SettingsError as error:
        raise NotConnected(str(error)) from None
    ca_file = os.environ.get("COMPASS_TLS_CA_FILE", "").strip()
    return Connection(
        folder_for("variables", f"{endpoint.url} {credentials.key} {credentials.workspace}"),
        endpoint.url,
        credentials.key,
        credentials.workspace,
        endpoint.is_loopback,
        endpoint.tls,
        ca_file and os.path.abspath(ca_file),
    )


def find(folder: str | None, workspace: str | None = None) -> Connection:
    return load(folder) if folder else from_variables(workspace)
