"""Finds in PostgreSQL the mail that Redis did not announce, for all who depend on this node alone.

Those are the Fetches that wait, and while Redis is away the streams too. The sweeper looks after
the other streams.
"""

import asyncio
import logging
from collections.abc import Mapping

from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.observe.logs import RepeatedWarnings
from compass_core.store.base.access import access_changes
from compass_core.store.delivery.fetch import check_on_waiting
from compass_core.store.delivery.inboxes import agents_with_mail_due

_warnings = RepeatedWarnings(logging.getLogger(__name__))

_LOOK_SECONDS = 2
_AGENTS_AT_ONCE = 5_000


class MailWatch:
    def __init__(self, database: AsyncDatabase, fanouts: Mapping[str, WorkspaceFanout]) -> None:
        self._database = database.at(Priority.DELIVERY)
        self._fanouts = fanouts
        self._watched: set[WorkspaceFanout] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                for fanout in set(self._fanouts.values()) - self._watched:
                    self._watched.add(fanout)
                    tasks.create_task(self._watch(fanout))
                await asyncio.sleep(_LOOK_SECONDS / 4)

    async def _watch(self, fanout: WorkspaceFanout) -> None:
        """A task for each workspace, so that one which is slow or failing delays no other."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if self._fanouts.get(fanout.workspace_id) is not fanout:
                self._watched.remove(fanout)
                return
            try:
                await self._look(fanout)
                if fanout.pollers:
                    await self._wake_revoked(fanout)
            except Exception as error:
                _warnings.warn("could not look for unannounced mail", error)

    async def _look(self, fanout: WorkspaceFanout) -> None:
        for find, agent_ids in (
            (check_on_waiting, list(fanout.pollers)),
            (agents_with_mail_due, list(fanout.readers if fanout.cut_off else ())),
        ):
            for start in range(0, len(agent_ids), _AGENTS_AT_ONCE):
                some = agent_ids[start : start + _AGENTS_AT_ONCE]
                fanout.may_have_missed_mail(
                    await self._database.run(fanout.workspace_id, find, some)
                )

    async def _wake_revoked(self, fanout: WorkspaceFanout) -> None:
        workspace_id, since = fanout.workspace_id, fanout.polls_checked_at
        changes = await self._database.run(workspace_id, access_changes, {workspace_id: since})
        fanout.wake_pollers(changes[workspace_id].revoked_identity_ids)
        fanout.polls_checked_at = changes[workspace_id].version
