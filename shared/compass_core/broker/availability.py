"""Whether Redis answers this process, so that an outage is logged once by all its clients."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from compass_core.observe.logs import described

log = logging.getLogger(__name__)


class Availability:
    def __init__(self) -> None:
        self.is_failing = False

    def failed(self, error: BaseException) -> None:
        if not self.is_failing:
            log.warning("Redis is unavailable, so pushes wait: %s", described(error))
        self.is_failing = True

    def answered(self) -> None:
        if self.is_failing:
            log.info("Redis is back")
        self.is_failing = False

    @contextmanager
    def best_effort(self) -> Iterator[None]:
        """A failure goes no further, since the sweeper makes up for it."""
        try:
            yield
        except Exception as error:
            self.failed(error)
        else:
            self.answered()
