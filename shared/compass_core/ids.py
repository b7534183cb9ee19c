"""Ids are UUIDs, held as lower-case strings everywhere."""

import os
import time
import uuid

from compass.names import ID

# Matches no row, so a malformed id takes the same path as an unknown one.
NO_ID = "00000000-0000-0000-0000-000000000000"


def new_id() -> str:
    """A version 7 UUID. It leads with the time, so inserts stay at one end of an index."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    # The fraction of the millisecond follows the version, so ids sort in the order made.
    fraction = 0x7000 | nanoseconds * 4096 // 1_000_000
    variant_and_random = 1 << 63 | int.from_bytes(os.urandom(8)) >> 2
    digits = f"{milliseconds:012x}{fraction:04x}{variant_and_random:016x}"
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def first_id_at(unix_seconds: float) -> str:
    """Sorts before every id made from that time on."""
    return str(uuid.UUID(bytes=int(unix_seconds * 1000).to_bytes(6) + bytes(10)))


def parse_id(text: str) -> str:
    """The id that a caller typed, or NO_ID if it cannot be one."""
    text = text.strip().lower()
    return text if ID.fullmatch(text) else NO_ID
