"""Log lines, as text or JSON, set up alike in every service."""

import json
import logging
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from compass import tracing
from compass_core.secrets import redacted
from compass_core.settings import ServiceSettings

# PostgreSQL quotes the row or the value that it refused, which may be what somebody wrote.
_QUOTED_DATA = re.compile(
    r"^[ |]*(?:DETAIL|CONTEXT):.*?(?=^[ |]*\[SQL: |^[ |]*Traceback |\Z)", re.M | re.S
)
_FIELDS = "compass_fields"
_REPEAT_SECONDS = 30

_trail = logging.getLogger("compass_core.trail")


def fields(**values: object) -> dict[str, object]:
    """The `extra` of a log call. Give it ids and counts, never what a user wrote."""
    return {_FIELDS: values}


def described(error: BaseException) -> str:
    """Its kind and its words. A timeout has no words, and redis-py's `repr` leaves them out."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


class RepeatedWarnings:
    """Logs what may happen to every request once, and then twice a minute with a count."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        # By text and kind of error: when to log it again, and how often it was left out.
        self._quiet: dict[tuple[str, type], tuple[float, int]] = {}

    def warn(self, what: str, error: BaseException) -> None:
        now = time.monotonic()
        until, left_out = self._quiet.get((what, type(error)), (now, 0))
        if now < until:
            self._quiet[what, type(error)] = until, left_out + 1
            return
        self._quiet[what, type(error)] = now + _REPEAT_SECONDS, 0
        others = f" (and {left_out} more since the last such line)" if left_out else ""
        self._log.warning("%s: %s%s", what, str(error).partition("\n")[0], others)


def is_tracing() -> bool:
    """Ask before `trace`, so that its arguments cost nothing when nobody wants them."""
    return _trail.isEnabledFor(logging.DEBUG)


def trace(step: str, message_ids: Iterable[str], **values: object) -> None:
    """One line for each message, at a step of its way."""
    for message_id in message_ids:
        _trail.debug(step, extra=fields(message_id=message_id, **values))


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        pairs = (f" {name}={value}" for name, value in getattr(record, _FIELDS, {}).items())
        return super().formatMessage(record) + "".join(pairs)

    def format(self, record: logging.LogRecord) -> str:
        return _safe(super().format(record))


class _Json(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="microseconds"),
            "level": record.levelname,
            "service": self._service,
            "logger": record.name,
            "event": _safe(record.getMessage()),
            **getattr(record, _FIELDS, {}),
        }
        if record.exc_info:
            line["exception"] = _safe(self.formatException(record.exc_info))
        return json.dumps(line, default=str)


def _safe(text: str) -> str:
    return redacted(_QUOTED_DATA.sub("", text))


def configure_logging(settings: ServiceSettings, service: str) -> None:
    tracing.name_service(f"compass-{service}")
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(service) if settings.log_format == "json" else _Text())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for part in ("api", "core", "delivery", "sweeper", "web"):
        logging.getLogger(f"compass_{part}").setLevel(settings.log_level)
