"""An agent that is killed, is displaced by a second run of itself, or has its key revoked."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from chaos.history import EVERYWHERE, Change
from chaos.load.cast import Member
from chaos.load.waiting import insist, until
from chaos.load.wire import WireReader
from chaos.load.witness import Witness
from compass.v1 import delivery_pb2 as pb
from compass_client import Client, Unauthenticated

# The other faults of its burst may hold the news up.
_LETTING_GO_SECONDS = 60


class Mortal:
    def __init__(
        self, member: Member, admin: Client, witness: Witness, new_reader: Callable[[], WireReader]
    ) -> None:
        self._member = member
        self._admin = admin
        self._witness = witness
        self._recorder = witness.recorder
        self._new_reader = new_reader
        self._is_revoking = False
        self._start()

    async def stop(self) -> None:
        self._running.cancel()
        await asyncio.wait([self._running])

    async def kill(self, seconds: float) -> None:
        """It is nearly always in a turn, which it abandons."""
        await self.stop()
        await asyncio.sleep(seconds)
        self._start()

    async def displace(self) -> None:
        # A first attach that is still on its way could rightly win against the second run's.
        await until(lambda: self._reader.has_attached, _LETTING_GO_SECONDS)
        # So could a reconnect, whenever the second run is between two connections.
        self._reader.reconnects = False
        older = self._running
        self._start()
        await self._see_off(older, "was displaced")

    async def revoke_key(self, seconds: float) -> None:
        member, now = self._member, self._recorder.now
        new_key = await insist(partial(self._admin.create_key, member.handle))
        self._is_revoking, invoked, completed = True, now(), None
        try:
            await self._admin.revoke_key(member.key_id)
            completed = now()
        finally:
            self._record_revoked(True, invoked, completed)
        await self._see_off(self._running, "lost its key")
        await asyncio.sleep(seconds)
        with suppress(Unauthenticated):
            since = now()
            batch = await self._admin.with_key(member.key).fetch()
            self._witness.received((member.number,), batch.deliveries, since, acked=False)
        member.key, member.key_id, self._is_revoking = new_key.secret, new_key.key_id, False
        self._record_revoked(False, now(), now())
        self._start()

    def _record_revoked(self, value: bool, invoked: float, completed: float | None) -> None:
        agents = (self._member.number,)
        self._recorder.add(Change("revoked", agents, EVERYWHERE, value, invoked, completed))

    async def _see_off(self, running: asyncio.Task[None], cause: str) -> None:
        try:
            await asyncio.wait_for(running, _LETTING_GO_SECONDS)
        except TimeoutError:
            self._recorder.surprise(f"{self._member.handle} {cause}, and was not let go")

    def _start(self) -> None:
        self._reader = self._new_reader()
        self._running = asyncio.create_task(self._run(self._reader))

    async def _run(self, reader: WireReader) -> None:
        while detached := await reader.run():
            if detached.reason != pb.DETACH_REASON_DISPLACED:
                if not (self._is_revoking and detached.reason == pb.DETACH_REASON_UNAUTHENTICATED):
                    self._recorder.surprise(f"{self._member.handle} was let go: {detached.detail}")
                return
            if reader is not self._reader:
                return
            # By a delayed attach of an earlier run, which the fleet cannot tell from a new one.
            reader = self._reader = self._new_reader()
