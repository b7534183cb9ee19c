"""The timings that depend on one another, in seconds. Tests shorten them with COMPASS_TIMINGS."""

from typing import Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, model_validator

# The promise: nobody is handed anything from this long after losing access.
_REVOCATION_SECONDS = 2


class Timings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # The longest that a busy channel's posts wait to be routed together.
    batch_window: PositiveFloat = 1.2
    # The sweeper routes a post that has waited this long, and its task is taken for lost.
    overdue: PositiveFloat = 2

    # A node records an unacked offer within two ticks.
    tick: PositiveFloat = 1
    # The sweeper has a worker look at mail that has gone this long with no offer on record.
    unoffered: PositiveFloat = 3
    # This much later it tells the nodes itself.
    without_workers: PositiveFloat = 2

    # A job goes to another worker when its own has been disconnected for this long.
    disconnected: PositiveFloat = 10

    # How often a node looks for changes of access, and how long it trusts what it saw.
    access_poll: PositiveFloat = 0.5
    access_trust: PositiveFloat = 1.5
    # How long a node trusts a key, and how near the end of that it checks the key again.
    key_trust: PositiveFloat = 1
    key_renewal: PositiveFloat = 0.4
    # How long an event stream goes on between checks of its key.
    event_trust: PositiveFloat = 0.5

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        for holds, rule, otherwise in (
            (
                self.batch_window < self.overdue,
                "batch_window < overdue",
                "the sweeper would take posts in a window for lost",
            ),
            (
                2 * self.tick < self.unoffered,
                "2 * tick < unoffered",
                "the sweeper would take mail that is out for missed",
            ),
            (
                2 * self.access_poll < self.access_trust,
                "2 * access_poll < access_trust",
                "one late poll would stop all mail",
            ),
            (
                self.key_renewal < self.key_trust,
                "key_renewal < key_trust",
                "keys would be checked without a pause",
            ),
            (
                max(self.access_trust, self.key_trust + self.event_trust) < _REVOCATION_SECONDS,
                f"access_trust and key_trust + event_trust < {_REVOCATION_SECONDS}",
                "a revocation would bite later than promised",
            ),
        ):
            if not holds:
                raise ValueError(f"expected {rule}, or {otherwise}")
        return self
