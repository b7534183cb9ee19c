"""Whether Redis answers this process, so that an outage is logged once by all its clients."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from compass_core.observe.logs import described

log = logging.getLogger(__name__)


class Availability:
    def __init__(self) -> None:
        self._failing = False

    def failed(self, error: BaseException) -> None:
        if not self._failing:
            log.warning("Redis is unavailable, so pushes wait: %s", described(error))
        self._failing = True

    def answered(self) -> None:
        if self._failing:
            log.info("Redis is back")
        self._failing = False

    @contextmanager
    def best_effort(self) -> Iterator[None]:
        """A failure goes no further, since the sweeper makes up for it."""
        try:
            yield
        except Exception as error:
            self.failed(error)
        else:
            self.answered()
