"""Where Compass is and who is calling: from arguments, else variables, else `compass up`."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from compass_client._errors import SettingsError

_HOST_PORT = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<host>[a-z0-9._-]+)):(?P<port>[0-9]{1,5})"
)
_HEADER_VALUE = re.compile(r"[!-~]{0,256}")
_SWITCH = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}


@dataclass(frozen=True)
class Endpoint:
    url: str
    is_loopback: bool
    tls: bool
    ca_certificates: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Credentials:
    key: str = field(repr=False)
    workspace: str

    def metadata(self) -> tuple[tuple[str, str], ...]:
        key = (("authorization", f"Bearer {self.key}"),) if self.key else ()
        return key + ((("compass-workspace", self.workspace),) if self.workspace else ())


def make_credentials(key: str, workspace: str) -> Credentials:
    # Checked here because gRPC would quote a malformed header in its error.
    key, workspace = key.strip(), workspace.strip()
    if not _HEADER_VALUE.fullmatch(key):
        raise SettingsError("The key has characters that no key has. Check COMPASS_KEY.")
    if not _HEADER_VALUE.fullmatch(workspace):
        raise SettingsError("The workspace is not a slug. Check COMPASS_WORKSPACE.")
    return Credentials(key, workspace)


def resolve_settings(
    url: str | None,
    key: str | None,
    workspace: str | None,
    tls: bool | None,
    ca_file: str | os.PathLike[str] | None,
) -> tuple[Endpoint, Credentials]:
    url = url or _variable("COMPASS_URL")
    key = _variable("COMPASS_KEY") if key is None else key
    if url is None or key is None:
        local = _local_fleet()
        url = url or local.get("COMPASS_URL")
        # The local admin's key goes to the local fleet and nowhere else.
        if key is None and url == local.get("COMPASS_URL"):
            key = local.get("COMPASS_KEY")
    if not url:
        raise SettingsError("No Compass was found. Run `compass up`, or set COMPASS_URL.")
    if workspace is None:
        workspace = _variable("COMPASS_WORKSPACE")
    endpoint = _endpoint(
        url.strip().lower(),
        _tls_variable() if tls is None else tls,
        ca_file or _variable("COMPASS_TLS_CA_FILE"),
    )
    return endpoint, make_credentials(key or "", workspace or "")


def given_key() -> str:
    """The key of whatever serves a model, which must not fall back on the local admin's."""
    if key := _variable("COMPASS_KEY"):
        return key
    raise SettingsError(
        "COMPASS_KEY is not set. Set it to an agent's key, from `compass key create AGENT`."
    )


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _tls_variable() -> bool | None:
    value = _variable("COMPASS_TLS")
    if value is None:
        return None
    if value.lower() not in _SWITCH:
        raise SettingsError(f"COMPASS_TLS is {value!r}. Set it to `on` or `off`, or unset it.")
    return _SWITCH[value.lower()]


def _local_fleet() -> dict[str, str]:
    path = platformdirs.user_data_path("compass") / "env"
    try:
        lines = path.read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise SettingsError(
            f"Cannot read {path}: {error.strerror}. Set COMPASS_URL and COMPASS_KEY instead."
        ) from None
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def _endpoint(url: str, tls: bool | None, ca_file: str | os.PathLike[str] | None) -> Endpoint:
    if "," in url:
        raise SettingsError(
            "COMPASS_URL takes one host:port. For several nodes, use a DNS name or a balancer."
        )
    parts = _HOST_PORT.fullmatch(url)
    if parts is None or not 0 < int(parts["port"]) < 65_536:
        # The value is not quoted: a mistaken one may hold a password or a key.
        raise SettingsError("COMPASS_URL must be host:port with no scheme, like 127.0.0.1:50051.")
    is_local = is_loopback(parts["ipv6"] or parts["host"])
    if tls is None:
        tls = bool(ca_file) or not is_local
    return Endpoint(url, is_local, tls, _read_ca(ca_file) if tls and ca_file else None)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_ca(path: str | os.PathLike[str]) -> bytes:
    try:
        certificates = Path(path).read_bytes()
    except OSError as error:
        raise SettingsError(
            f"Cannot read {path}: {error.strerror}. Check COMPASS_TLS_CA_FILE."
        ) from None
    if b"-----BEGIN CERTIFICATE-----" not in certificates:
        raise SettingsError(f"{path} holds no PEM certificate. Check COMPASS_TLS_CA_FILE.")
    return certificates
