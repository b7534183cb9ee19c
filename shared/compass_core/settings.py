"""Every `COMPASS_*` variable that the services read. `make generate` puts them in the manual."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from compass_core.errors import StartupError
from compass_core.public_addresses import Network
from compass_core.timings import Timings

KIB = 1024
MIB = 1024 * KIB
DEFAULT_HOP_BUDGET = 100
LONGEST_WEBHOOK_RETRY_SECONDS = 15 * 60
_CENTURY_SECONDS = 100 * 365 * 24 * 60 * 60


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def _parse_address(value: object) -> object:
    if not isinstance(value, str):
        return value
    parts = urlsplit(f"//{value.strip()}")
    if not parts.hostname or parts.port is None:
        raise ValueError(f"expected host:port, such as 127.0.0.1:50051, not {value!r}")
    return Address(parts.hostname, parts.port)


HostPort = Annotated[Address, NoDecode, BeforeValidator(_parse_address)]


def parse_keys(text: str) -> list[str]:
    keys = text.replace(",", " ").split()
    if not all(re.fullmatch(r"[0-9a-fA-F]{64}", key) for key in keys):
        raise ValueError(
            "expected keys of 64 hex digits, separated by commas; `openssl rand -hex 32` makes one"
        )
    return keys


class Limits(BaseSettings):
    """What one request, agent or process may ask for."""

    model_config = SettingsConfigDict(env_prefix="COMPASS_", env_ignore_empty=True, frozen=True)

    # A frame holds up to 1 MiB plus one batch, and must stay under gRPC's 4 MiB.
    max_message_bytes: int = Field(256 * KIB, gt=0, le=2 * MIB)
    """The size of a message's blocks. At most 2 MiB."""
    max_file_bytes: int = Field(100 * MIB, ge=0, le=2**40)
    """The size of one file."""
    max_workspace_file_bytes: int = Field(10_240 * MIB, ge=0)
    """The size of all a workspace's files, with those that are not posted yet."""
    max_batch_bytes: int = Field(MIB, gt=0, le=2 * MIB)
    """Bytes in a batch; a reader may ask for fewer. At most 2 MiB."""
    max_batch_messages: int = Field(100, gt=0, le=1_000)
    """Messages in a batch; a reader may ask for fewer. At most 1,000."""
    max_message_blocks: PositiveInt = 64
    """Blocks in a message."""
    max_handle_length: PositiveInt = 64
    """Characters in a handle."""
    max_name_length: int = Field(128, gt=0, le=512)  # Longer ones could overflow an index entry.
    """Characters in the name of a channel or topic. At most 512."""
    max_handles_per_request: PositiveInt = 1_000
    """Handles in one request."""
    max_ids_per_request: PositiveInt = 10_000
    """Message ids in one ack or turn."""
    max_tree_depth: PositiveInt = 128
    """Levels of the agent tree."""
    hop_budget: int = Field(DEFAULT_HOP_BUDGET, gt=0, lt=2**31)
    """The agent-to-agent hops that may lie behind a post, unless an owner sets another budget."""
    max_agents_per_owner: PositiveInt = 100_000
    """One person's agents in a workspace. With that many in all, they can register no more."""
    max_agents_per_stream: PositiveInt = 10_000
    """Agents attached to one stream."""
    max_streams: PositiveInt = 20_000
    """Open streams on one process of an API node."""
    max_lease_seconds: PositiveInt = 2 * 60 * 60
    """The longest lease of a turn."""
    post_rate: PositiveFloat = 200
    """Posts, updates and answers a second for one key, on all API nodes together."""
    post_burst: PositiveInt = 1_000
    """Posts that one key may make at once before that rate applies."""
    agents_enabled: bool = True
    """At 0, agent keys and new agent operations are refused."""


class ServiceSettings(BaseSettings):
    """How any service listens and reports."""

    model_config = Limits.model_config

    tls_cert_file: Path | None = None
    """The certificate chain of an API or web node, as PEM."""
    tls_key_file: Path | None = None
    """Its private key. Set both or neither."""
    allow_plaintext: bool = False
    """`1` lets an API or web node listen beyond loopback without TLS."""
    metrics_address: HostPort = Address("127.0.0.1", 0)
    """Where a service serves metrics and probes, without TLS or a key. With port 0 it takes a free
    one and logs it."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    """`DEBUG`, `INFO`, `WARNING` or `ERROR`. Logs go to stderr."""
    log_format: Literal["text", "json"] = "text"
    """`text`, or `json` for one object a line."""
    # Loops show signs of life once a second.
    hung_after_seconds: float = Field(60, ge=2)
    """How long a loop or a task may stand still before `/healthz` fails. At least 2."""

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.upper()

    @field_validator("log_format", mode="before")
    @classmethod
    def _lower_case(cls, name: str) -> str:
        return name.strip().lower()

    @model_validator(mode="after")
    def _has_both_tls_files(self) -> Self:
        if (self.tls_cert_file is None) != (self.tls_key_file is None):
            raise ValueError("set both COMPASS_TLS_CERT_FILE and COMPASS_TLS_KEY_FILE, or neither")
        return self

    def refuse_plaintext_on(self, address: Address) -> None:
        if not (self.tls_cert_file or address.is_loopback or self.allow_plaintext):
            raise StartupError(
                f"{address} is beyond loopback, where keys would travel in plaintext. Set "
                "COMPASS_TLS_CERT_FILE and COMPASS_TLS_KEY_FILE, or COMPASS_ALLOW_PLAINTEXT=1 "
                "behind a proxy that ends TLS."
            )


class WebSettings(ServiceSettings):
    """A web node is a client of the API, and is given no store."""

    web_address: HostPort = Address("127.0.0.1", 8080)
    """Where a web node serves HTTP."""
    web_allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    """The names by which clients reach a web node besides loopback, separated by commas, such as
    `compass.example.com`. One without a port allows any."""
    public_url: HostPort | None = None
    """The API as agents reach it, as `host:port`. The console gives it with each new key. Without
    it, that is the console's own host with the API's port."""

    @field_validator("web_allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        hosts = value.lower().replace(",", " ").split()
        for host in hosts:
            if not re.fullmatch(r"([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[0-9]+)?", host):
                raise ValueError(f"expected names such as compass.example.com, not {host!r}")
        return hosts


class Settings(Limits, ServiceSettings):
    database_url: SecretStr
    """`postgresql://user:password@host:port/database`, as the services' unprivileged role. Takes
    libpq's options, such as `?sslmode=verify-full`."""
    migration_database_url: SecretStr | None = None
    """The same database as its owner. Only `compass migrate` needs it."""
    database_pool_size: PositiveInt = 10
    """The most connections that one process opens for its work. Its probe and gauges add up to
    three, and checking on a slow statement one for a moment. An API node needs at least 3 to keep
    any back."""
    database_prepared_statements: bool = True
    """`0` behind PgBouncer in transaction mode."""

    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    """`rediss://` for TLS."""
    redis_prefix: str = "compass"
    """Begins every key, queue and channel. Fleets that share a Redis need different prefixes, even
    on different database numbers."""
    redis_sentinels: Annotated[tuple[HostPort, ...], NoDecode] = ()
    """The Sentinels, as `host:port` separated by commas. The host in `COMPASS_REDIS_URL` is then
    their name for the primary."""
    redis_sentinel_password: SecretStr | None = None
    """The Sentinels' own password."""

    api_address: HostPort = Address("127.0.0.1", 50051)
    """Where an API node serves gRPC."""
    api_processes: int = Field(1, gt=0, le=64)
    """The processes of an API node, each of which can fill a core. More than one needs Linux. At
    most 64."""

    worker_concurrency: PositiveInt = 2
    """Processes in one worker."""
    sweep_interval_seconds: PositiveFloat = 2
    """How often a sweeper runs its duties."""
    timings: Annotated[Timings, NoDecode] = Timings()
    """Shortens internal timings, for tests. JSON, with the names in `compass_core/timings.py`,
    which may change in any release."""
    default_lease_seconds: PositiveInt = 5 * 60
    """The lease of a turn that asks for none."""
    reoffer_seconds: PositiveFloat = 60
    """How long an idle, connected agent may leave a batch unacked before it is first offered
    again."""
    streaming_idle_seconds: PositiveFloat = 5 * 60
    """How long a streaming post of no turn may go without an update before it is delivered."""
    activity_retention_seconds: PositiveInt = 30 * 24 * 60 * 60
    """How long the activity of agents is kept (30 days)."""
    usage_retention_seconds: PositiveInt = 90 * 24 * 60 * 60
    """How long agents' reports of usage are kept (90 days). Limits keep their own counts."""
    event_retention_seconds: PositiveInt = 7 * 24 * 60 * 60
    """How long the event log is kept (7 days). Messages are not affected."""
    message_retention_seconds: int | None = Field(None, gt=0, le=_CENTURY_SECONDS)
    """Turns on retention: older messages are removed unless someone still needs them."""
    message_max_age_seconds: int | None = Field(None, gt=0, le=_CENTURY_SECONDS)
    """With retention, the age at which a message goes even if it is still owed."""

    webhook_allowed_networks: Annotated[tuple[Network, ...], NoDecode] = ()
    """Networks and addresses that webhooks may reach although they are not public, separated by
    commas, such as `10.1.0.0/16, ::1`. Every member of every workspace can then have any port there
    called."""
    webhook_timeout_seconds: float = Field(10, gt=0, le=60)
    """The time for one call, from looking up the name to the end of the answer's headers. At most
    60."""
    webhook_retry_seconds: float = Field(10, gt=0, le=LONGEST_WEBHOOK_RETRY_SECONDS)
    """The wait after the first call. At most 900."""

    encryption_keys: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    """The keys that webhooks are encrypted under, of 64 hex digits each and separated by commas.
    The first encrypts. Only API nodes and wakers need them. `compass up` makes one."""

    @field_validator("timings", mode="before")
    @classmethod
    def _parse_timings(cls, value: object) -> object:
        return Timings.model_validate_json(value) if isinstance(value, str) else value

    @field_validator("encryption_keys", mode="before")
    @classmethod
    def _split_keys(cls, value: object) -> object:
        return parse_keys(value) if isinstance(value, str) else value

    @field_validator("webhook_allowed_networks", mode="before")
    @classmethod
    def _split_networks(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        try:
            return [ipaddress.ip_network(each) for each in value.replace(",", " ").split()]
        except ValueError as error:
            raise ValueError(f"expected networks such as 10.1.0.0/16 or ::1, but {error}") from None

    @field_validator("redis_sentinels", mode="before")
    @classmethod
    def _split_sentinels(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if "@" in value or "/" in value:  # Not quoted, since it may hold a password.
            raise ValueError("expected host:port pairs separated by commas, not URLs")
        return re.findall(r"[^\s,;]+", value)

    @field_validator("database_url", "migration_database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        return _require_scheme(url, "postgresql", "postgres", "postgresql+psycopg")

    @field_validator("redis_url")
    @classmethod
    def _is_redis(cls, url: SecretStr) -> SecretStr | None:
        return _require_scheme(url, "redis", "rediss")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.default_lease_seconds > self.max_lease_seconds:
            raise ValueError("COMPASS_DEFAULT_LEASE_SECONDS is above COMPASS_MAX_LEASE_SECONDS")
        retention, max_age = self.message_retention_seconds, self.message_max_age_seconds
        if max_age is not None and (retention is None or retention > max_age):
            raise ValueError(
                "with COMPASS_MESSAGE_MAX_AGE_SECONDS, set COMPASS_MESSAGE_RETENTION_SECONDS to "
                "the same or less"
            )
        return self


def _require_scheme(url: SecretStr | None, *schemes: str) -> SecretStr | None:
    if url is None:
        return None
    try:
        parts = urlsplit(url.get_secret_value())
        well_formed = parts.scheme in schemes and parts.port != 0
    except ValueError:  # Its text would quote part of the URL, perhaps the password.
        well_formed = False
    if not well_formed:
        raise ValueError(f"expected a URL like {schemes[0]}://user:password@host:port/database")
    return url


def load_settings() -> Settings:
    return _load(Settings)


def load_web_settings() -> WebSettings:
    return _load(WebSettings)


_Loaded = TypeVar("_Loaded", bound=ServiceSettings)


def _load(kind: type[_Loaded]) -> _Loaded:
    """Read the environment, or raise a StartupError that names each bad variable."""
    try:
        return kind()
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            text = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                text = "is not set; set it, or run `compass up` for a local fleet"
            variable = f"COMPASS_{problem['loc'][0]}: ".upper() if problem["loc"] else ""
            problems.append(variable + text)
        # Not chained: pydantic's own text repeats the values, passwords included.
        raise StartupError("; ".join(problems)) from None
