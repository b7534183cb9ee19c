"""Attaches agents to a stream."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery import requests
from compass_api.delivery.fanout.access_poller import refusal
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.workspace_fanout import DISPLACED
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.delivery.stream.writer import StreamWriter
from compass_api.edge.keys import MOST_KEYS_AT_ONCE, make_credential
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.errors import InvalidArgument
from compass_core.ids import parse_id
from compass_core.mail.mailbox import Mailbox
from compass_core.store.delivery.readers import Claim

_MOST_READER_ID = 64


class Attacher:
    def __init__(
        self,
        node: Node,
        runtime: DeliveryRuntime,
        writer: StreamWriter,
        call_key: str,
        call_workspace: str,
    ) -> None:
        self._node = node
        self._runtime = runtime
        self._writer = writer
        self._call_key = call_key
        self._call_workspace = call_workspace
        self.saw_valid_key = False

    async def attach(self, attaches: Sequence[pb.Attach]) -> None:
        """A part at a time, so that a huge frame takes turns with the node's other work."""
        for start in range(0, len(attaches), MOST_KEYS_AT_ONCE):
            if start >= self._node.settings.max_agents_per_stream and not self.saw_valid_key:
                return
            await self._attach_some(attaches[start : start + MOST_KEYS_AT_ONCE])
            await self._writer.has_room()

    async def _attach_some(self, attaches: Sequence[pb.Attach]) -> None:
        if not (attaches := self._admissible(attaches)):
            await asyncio.sleep(0)
            return
        callers = await self._node.authenticator.check(
            [
                make_credential(each.key or self._call_key, each.workspace or self._call_workspace)
                for each in attaches
            ],
            # Those who have shown no key yet have one turn between them.
            sender=self if self.saw_valid_key else "strangers",
        )
        by_workspace = defaultdict(list)
        for attach, caller in zip(attaches, callers, strict=True):
            self.saw_valid_key |= caller is not None
            if refused := refusal(caller):
                self._writer.detached(attach.slot, *refused)
            elif caller is not None:
                by_workspace[caller.workspace_id].append((attach, caller))
        for workspace_id, accepted in by_workspace.items():
            await self._claim(workspace_id, accepted)

    def _admissible(self, attaches: Sequence[pb.Attach]) -> Sequence[pb.Attach]:
        slots: set[int] = set()
        for attach in attaches:
            if attach.slot in slots or attach.slot in self._writer.readers:
                raise InvalidArgument(f"Slot {attach.slot} is in use. Give each agent its own.")
            if len(attach.reader_id) > _MOST_READER_ID or "\0" in attach.reader_id:
                raise InvalidArgument(
                    f"A reader_id has at most {_MOST_READER_ID} characters, no NUL."
                )
            slots.add(attach.slot)
        most = self._node.settings.max_agents_per_stream
        room = most - len(self._writer.readers)
        for attach in attaches[room:]:
            detail = f"A stream carries at most {most} agents. Open another."
            self._writer.detached(attach.slot, pb.DETACH_REASON_STREAM_FULL, detail)
        return attaches[:room]

    async def _claim(self, workspace_id: str, accepted: list[tuple[pb.Attach, Caller]]) -> None:
        claims = [
            Claim(
                caller.id,
                attach.reader_id,
                attach.reconnect,
                parse_id(attach.turn_id),
                attach.attempt,
            )
            for attach, caller in accepted
        ]
        epochs = await self._runtime.committer.attach(workspace_id, claims)
        fanout, writer = self._runtime.fanout(workspace_id), self._writer
        hooks = fanout.queue_replay, self._runtime.dealer.seek_job
        displacing = []
        for (attach, caller), epoch in zip(accepted, epochs, strict=True):
            if epoch is None:
                writer.detached(attach.slot, pb.DETACH_REASON_DISPLACED, DISPLACED)
                continue
            budget = requests.budget(self._node.settings, attach.max_messages, attach.max_bytes)
            mailbox = Mailbox(budget, wants_pins=attach.include_pins, most_jobs=attach.max_jobs)
            reader = Reader(attach.slot, caller, epoch, mailbox, writer, fanout.access, *hooks)
            if attach.HasField("serial"):  # It may be from before a restore, and so too high.
                reader.serial = min(reader.serial, attach.serial)
            writer.readers[attach.slot] = reader
            fanout.add(reader)
            result = pb.Attached(
                slot=attach.slot,
                account_id=caller.id,
                handle=caller.handle,
                workspace=caller.workspace_slug,
                serial=reader.serial,
            )
            writer.send(pb.ListenResponse(attached=[result]))
            if epoch > 1:
                displacing.append(caller.id)
        if displacing:
            await self._runtime.announce(workspace_id, displacing, here=False)
