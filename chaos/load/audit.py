"""What the fleet says of itself once the load has ended."""

import asyncio
import sys
from collections.abc import Mapping

from chaos.history import Inbox
from chaos.load.cast import Cast, Member, workspace_of
from chaos.load.witness import Witness
from chaos.load.workshop import Workshop
from compass_client import Client, CompassError

_LOOK_AGAIN_SECONDS = 0.3
_ANSWER_SECONDS = 60


class Audit:
    def __init__(
        self, admins: Mapping[str, Client], cast: Cast, witness: Witness, workshop: Workshop
    ) -> None:
        self._workshop = workshop
        self._admins = admins
        self._cast = cast
        self._witness = witness
        self._recorder = witness.recorder

    async def perform(self, patience: float) -> None:
        try:
            async with asyncio.timeout(patience + _ANSWER_SECONDS):
                await self._drain(patience)
                await self._read_back()
            await self._workshop.audit(patience)
        except (TimeoutError, CompassError) as error:
            self._recorder.surprise(f"the inboxes and histories could not be read: {error!r}")

    async def _drain(self, patience: float) -> None:
        """Wait until the fleet holds nothing more. What has not come by then is lost."""
        deadline = self._recorder.now() + patience
        inboxes: dict[Member, Inbox] = {}
        waiting = self._cast.members
        while waiting:
            is_late = self._recorder.now() > deadline
            # Only then does an empty inbox stay empty.
            if is_late or await self._is_all_routed():
                for member in waiting:
                    inboxes[member] = await self._peek(member)
                waiting = [] if is_late else [each for each in waiting if inboxes[each].owed]
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        for inbox in inboxes.values():
            self._recorder.add(inbox)

    async def _is_all_routed(self) -> bool:
        for admin in self._admins.values():
            # A post that raced a resume is put by and then released, perhaps between two looks.
            if (
                (await admin.get_fleet_health()).unrouted_posts
                or await admin.list_paused_posts(limit=1)
                or (await admin.get_fleet_health()).unrouted_posts
            ):
                return False
        return True

    async def _peek(self, member: Member) -> Inbox:
        inbox = await self._admins[member.workspace].peek_inbox(member.handle, max_messages=1)
        return Inbox(member.number, len(inbox.deliveries) + inbox.remaining, inbox.parked)

    async def _read_back(self) -> None:
        """A second or damaged copy of a post counts even if it was never delivered."""
        for channel, channel_id in enumerate(self._cast.channel_ids):
            admin = self._admins[workspace_of(channel)]
            for message in await admin.list_messages(channel_id, limit=sys.maxsize):
                self._witness.identify(message, is_draft=message.streaming)
