"""The duty that removes files which no message has."""

import time

from compass_core.db.database import Database
from compass_core.store.messages import files
from compass_sweeper.parts import Part, PartResult, Parts

_MOST_FILES = 1_000
# Of each sweep, so that a large backlog does not keep PostgreSQL busy.
_SECONDS = 0.5


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._parts = Parts("remove_abandoned_files")

    def remove_abandoned_files(self) -> int:
        deadline = time.monotonic() + _SECONDS
        with self._database.transaction(None) as conn:
            abandoned = files.abandoned(conn, _MOST_FILES)

        def remove_one(part: Part) -> PartResult:
            left = abandoned[part.workspace_id]
            with self._database.transaction(part.workspace_id) as conn:
                removed = files.remove_if_abandoned(conn, left.pop())
            return PartResult(removed, has_more=bool(left) and time.monotonic() < deadline)

        return self._parts.run(map(Part, abandoned), remove_one)
