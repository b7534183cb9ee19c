"""The times that people choose for a post."""

from datetime import UTC, datetime, timedelta

# The field has no seconds, and a second try may come just after the time.
_GRACE = timedelta(minutes=2)


def has_passed(moment: datetime) -> bool:
    return moment < datetime.now(UTC) - _GRACE
