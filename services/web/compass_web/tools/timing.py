"""The arguments that say when a post is to be made."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import Field, model_validator

from compass.zones import zone_named
from compass_web.tools.tool import Fields

# A model's call may take this long to arrive. More shows that it does not know the date.
_JUST_PASSED = timedelta(minutes=5)


class Timed(Fields):
    delay_seconds: float = Field(0, ge=0, description="Wait this long first.")
    at: str = Field("", description="Or until this time, such as 2031-01-31T09:00.")
    cron: str = Field("", description="Or repeat at these times, such as `0 8 * * MON-FRI`.")
    time_zone: str = Field(
        "", description="Of `at` or `cron`, such as Europe/Berlin. Default: UTC."
    )

    @model_validator(mode="after")
    def _says_when_once(self) -> Self:
        self.at, self.cron, self.time_zone = map(str.strip, (self.at, self.cron, self.time_zone))
        if sum(map(bool, (self.delay_seconds, self.at, self.cron))) > 1:
            raise ValueError("Give only one of delaySeconds, at and cron")
        if self.time_zone and not (self.at or self.cron):
            raise ValueError("timeZone goes with at or cron")
        self.once()
        return self

    def once(self) -> dict[str, Any]:
        """As arguments of the SDK's `post`. There are none unless it waits for one time."""
        if self.at:
            return {"at": self._moment()}
        return {"delay": self.delay_seconds} if self.delay_seconds else {}

    def _moment(self) -> datetime:
        try:
            moment = datetime.fromisoformat(self.at.upper())
        except ValueError:
            raise ValueError("at: It is not a date and time like 2031-01-31T09:00") from None
        moment = moment.replace(tzinfo=moment.tzinfo or zone_named(self.time_zone))
        if moment < (now := datetime.now(UTC)) - _JUST_PASSED:
            raise ValueError(
                f"at: That has passed. It is now {now:%Y-%m-%dT%H:%MZ}. "
                "If an earlier call with this requestId was accepted, it stands"
            )
        return moment
