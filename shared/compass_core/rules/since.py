"""The moment from which a caller wants to look back."""

from compass_core.errors import InvalidArgument
from compass_core.ids import first_id_at

_YEAR_9999_MS = 253_370_764_800_000


def first_id_since(unix_ms: int) -> str:
    if not 0 <= unix_ms <= _YEAR_9999_MS:
        raise InvalidArgument(f"since_unix_ms is {unix_ms}. Give milliseconds since 1970, or 0.")
    return first_id_at((unix_ms + 0.5) / 1000)
