"""Polls the access version of every workspace that has readers, and lets go of revoked ones."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_api.edge.keys import BAD_KEY
from compass_api.edge.permissions import NO_WORKSPACE
from compass_api.node import Node
from compass_core.caller import Caller, Level
from compass_core.db.connection_shares import Priority
from compass_core.db.errors import DatabaseTrouble
from compass_core.store.base.access import AccessChanges, Credential, poll_access

log = logging.getLogger(__name__)

_NOT_AN_AGENT = (
    "Only agents listen, and this key is a person's. Use one from `compass key create AGENT`."
)


def refusal(caller: Caller | None) -> tuple[pb.DetachReason.ValueType, str] | None:
    """Why this caller may not be attached, if it may not."""
    if caller is None:
        return pb.DETACH_REASON_UNAUTHENTICATED, BAD_KEY
    if not caller.is_agent:
        return pb.DETACH_REASON_NOT_AN_AGENT, _NOT_AN_AGENT
    if caller.level is Level.NONE:
        return pb.DETACH_REASON_NO_ACCESS, NO_WORKSPACE
    return None


class AccessPoller:
    def __init__(
        self, node: Node, fanouts: Mapping[str, WorkspaceFanout], cache: MessageCache
    ) -> None:
        self._node = node
        self._database = node.database.at(Priority.VITAL)
        self._fanouts = fanouts
        self._cache = cache
        self._incarnation: str | None = None
        # Those whose keys are being checked, which the others do not wait for.
        self._checking: set[WorkspaceFanout] = set()
        self._hurried = asyncio.Event()

    def hurry(self) -> None:
        self._hurried.set()

    async def run(self) -> None:
        failing, between_polls = False, self._node.settings.timings.access_poll
        async with asyncio.TaskGroup() as checks:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(between_polls):
                        await self._hurried.wait()
                self._hurried.clear()
                try:
                    await self._poll(checks)
                    failing = False
                except DatabaseTrouble:
                    if not failing:
                        log.warning("the database is unavailable, so nothing is handed over")
                    failing = True
                    await asyncio.sleep(between_polls)

    async def _poll(self, checks: asyncio.TaskGroup) -> None:
        fanouts = [
            fanout
            for fanout in self._fanouts.values()
            if fanout.readers and fanout not in self._checking
        ]
        since = {fanout.workspace_id: fanout.access.keys_checked_at or 0 for fanout in fanouts}
        started_at = time.monotonic()
        incarnation, changes = await self._database.run(None, poll_access, since)
        if incarnation != (self._incarnation or incarnation):
            self._start_afresh()
            fanouts = []
        self._incarnation = incarnation
        for fanout in fanouts:
            change = changes[fanout.workspace_id]
            look = started_at, since[fanout.workspace_id], change.version
            if _doubtful(fanout, change):
                self._checking.add(fanout)
                checks.create_task(self._check_keys(fanout, change, look))
            else:
                fanout.access.looked(*look)

    def _start_afresh(self) -> None:
        """The database may have gone back, and would then use its positions and versions again."""
        self._node.streams.end_mail_streams()
        self._cache.clear()
        for fanout in self._fanouts.values():
            fanout.access.start_afresh()
            fanout.polls_checked_at = 0

    async def _check_keys(
        self, fanout: WorkspaceFanout, change: AccessChanges, look: tuple[float, int, int]
    ) -> None:
        with suppress(DatabaseTrouble):  # The next poll finds them again.
            # A loop, because a reader whose key was checked earlier may attach in the meantime.
            while doubtful := _doubtful(fanout, change):
                credentials = [Credential.of(reader.caller) for reader in doubtful]
                callers = await self._node.authenticator.check(credentials, sender=fanout)
                for reader, caller in zip(doubtful, callers, strict=True):
                    if (refused := refusal(caller)) and reader.attached:
                        fanout.release(reader, *refused)
                    elif caller is not None:
                        reader.caller = caller
                        reader.need_replay()  # It may have been paused or resumed.
            fanout.access.looked(*look)
        self._checking.remove(fanout)


def _doubtful(fanout: WorkspaceFanout, change: AccessChanges) -> list[Reader]:
    return [
        reader
        for reader in map(fanout.readers.get, change.revoked_identity_ids)
        if reader is not None and reader.caller.access_version < change.version
    ]
