"""Reads the spans of time and the dates that every command takes."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import MAXYEAR, UTC, datetime, time, timedelta
from typing import Any, TypeVar

import click

from compass.spans import DAY, seconds_in, seconds_with_units

Command = TypeVar("Command", bound=Callable[..., Any])

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TIMES_OF_DAY = "%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"


class Span(click.ParamType[float]):
    """In seconds, which is also what a bare number means."""

    name = "span"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        typed = str(value).strip()
        try:
            seconds = seconds_in(typed)
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if not self._least <= seconds <= self._most:
            self.fail(f"{typed!r} is not from {self._least} to {self._most} seconds.", param, ctx)
        return int(seconds) if seconds.is_integer() else seconds


LONG_SPAN = Span(0, 3_650 * DAY)
LASTING_SPAN = Span(1, 3_650 * DAY)


class Expiry(click.ParamType[datetime]):
    """A span from now, or a date with or without a time, which is local unless it names a zone."""

    name = "when"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        typed, now = str(value).strip(), datetime.now(UTC)
        try:
            moment = _moment(typed, now)
        except (ValueError, OverflowError) as error:
            self.fail(str(error), param, ctx)
        if moment <= now:
            self.fail(f"{typed!r} is not in the future.", param, ctx)
        if moment.year >= MAXYEAR:
            self.fail(f"{typed!r} is too far off. Leave the option out for no expiry.", param, ctx)
        return moment


class Start(click.ParamType[datetime]):
    """As an expiry, but a date alone means its beginning, and a time alone the next such."""

    name = "when"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        typed, now = str(value).strip(), datetime.now(UTC)
        try:
            day_start = "T00:00" * bool(_DATE.fullmatch(typed))
            moment = _next_time_of_day(typed) or _moment(typed + day_start, now)
        except (ValueError, OverflowError):
            self.fail(f"{typed!r} is not a time like 9:00, 6pm or 2031-01-31T18:00.", param, ctx)
        if moment <= now:
            self.fail(f"{typed!r} is not in the future.", param, ctx)
        return moment


class Since(click.ParamType[datetime]):
    """A span ago, the last such time of day, or a date, which alone means its beginning."""

    name = "when"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        typed, now = str(value).strip().removesuffix("ago").strip(), datetime.now(UTC)
        if (days := {"today": 0, "yesterday": 1}.get(typed.lower())) is not None:
            typed = str(datetime.now().date() - timedelta(days))
        if moment := _next_time_of_day(typed):
            return moment - timedelta(days=1)
        if not typed[:1].isdigit():
            self.fail(f"{typed!r} is not like 12h, 18:00, today or 2031-01-31.", param, ctx)
        if not _DATE.match(typed):
            return now - timedelta(seconds=LONG_SPAN.convert(typed, param, ctx))
        try:
            moment = _moment(typed + "T00:00" * bool(_DATE.fullmatch(typed)), now)
        except (ValueError, OverflowError):
            self.fail(f"{typed!r} is not a date like 2031-01-31 or 2031-01-31T18:00.", param, ctx)
        if moment > now:
            self.fail(f"{typed!r} is in the future.", param, ctx)
        return moment


def since_option(default: str | None) -> Callable[[Command], Command]:
    return click.option(
        "--since",
        type=Since(),
        default=default,
        show_default=True,
        metavar="WHEN",
        help="Such as 12h, 7d, 18:00 or 2031-01-31.",
    )


class Lifetime(click.ParamType[float | datetime]):
    """A span in seconds, a time of day, or a date as an expiry has it."""

    name = "when"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float | datetime:
        kind = Expiry() if _DATE.match(typed := str(value).strip()) else LASTING_SPAN
        return _next_time_of_day(typed) or kind.convert(value, param, ctx)


def _next_time_of_day(typed: str) -> datetime | None:
    for form in _TIMES_OF_DAY:
        with suppress(ValueError):
            wanted, now = datetime.strptime(typed.replace(" ", ""), form).time(), datetime.now()
            day = now.date() + timedelta(days=wanted <= now.time())
            return datetime.combine(day, wanted).astimezone(UTC)
    return None


def _moment(typed: str, now: datetime) -> datetime:
    if _DATE.match(typed):
        try:
            moment = datetime.fromisoformat(typed.upper())
        except ValueError:
            raise ValueError(
                f"{typed!r} is not a date like 2031-01-31 or 2031-01-31T18:00."
            ) from None
        # A date alone means all of that day.
        is_day = _DATE.fullmatch(typed)
        return (datetime.combine(moment, time(23, 59, 59)) if is_day else moment).astimezone(UTC)
    if (seconds := seconds_with_units(typed)) is None:
        raise ValueError(f"{typed!r} is not a span of time like 90m, 12h or 30d, or a date.")
    return now + min(
        timedelta(seconds=min(seconds, 1e12)), datetime(MAXYEAR, 1, 1, tzinfo=UTC) - now
    )


expires_option = click.option(
    "--expires", type=Expiry(), metavar="WHEN", help="Such as 90m, 12h, 30d or 2031-01-31."
)


def timing_options(command: Command) -> Command:
    """They give `delay` and `at`."""
    delay = click.option("--delay", type=LONG_SPAN, metavar="SPAN", help="Wait this long first.")
    at = click.option(
        "--at", type=Start(), metavar="WHEN", help="Wait until 18:00, or 2031-01-31T18:00."
    )
    return delay(at(command))
