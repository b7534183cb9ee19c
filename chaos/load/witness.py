"""Turns the messages that clients see into records, and keeps the little that a run steers by."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from chaos.history import STRANGER, Ack, Mail, Receipt, Recorder, Stored
from compass.v1 import comms_pb2
from compass_client import Delivery, text_of

# It tells managers of lapsed turns, in their home channels.
_SYSTEM = "compass"


def digest_of(channel_id: str, author_handle: str, text: str) -> int:
    return zlib.crc32(f"{channel_id} {author_handle} {text}".encode())


class Witness:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # By post: when it was invoked.
        self.invoked: list[float] = []
        # By agent: when the newest post that it has been delivered was invoked.
        self.newest: dict[int, float] = defaultdict(float)
        # Those not marked as repeats. The checker counts exactly.
        self.deliveries = 0
        self._recorded: set[Stored] = set()

    def new_post(self) -> int:
        """Its number, with which its text must begin."""
        self.invoked.append(self.recorder.now())
        return len(self.invoked) - 1

    def identify(self, message: comms_pb2.Message, *, is_draft: bool = False) -> int:
        """Every copy is digested, since any one of them may be the one that is damaged."""
        text = text_of(message)
        digest = None if is_draft else digest_of(message.channel_id, message.author_handle, text)
        stored = Stored(self._number_in(text), message.id, digest)
        if stored not in self._recorded:
            self._recorded.add(stored)
            self.recorder.add(stored)
        return stored.post

    def newest_invoked(self, deliveries: Iterable[Delivery]) -> float:
        """One frame that holds all of these cannot have been made before this moment."""
        return self._newest(self._number_in(each.text) for each in deliveries)

    def received(
        self,
        agents: tuple[int, ...],
        deliveries: Sequence[Delivery],
        since: float,
        *,
        acked: bool = True,
    ) -> None:
        ours = [each for each in deliveries if each.author != _SYSTEM]
        mail = tuple(Mail(self.identify(each.message), each.is_steer) for each in ours)
        if not mail:
            return
        self.recorder.add(Receipt(agents, mail, since, self.recorder.now(), acked))
        self.deliveries += len(agents) * sum(not each.redelivered for each in ours)
        newest = self._newest(each.post for each in mail if not each.is_steer)
        for agent in agents:
            self.newest[agent] = max(self.newest[agent], newest)

    def acking(self, agent: int, deliveries: Iterable[Delivery]) -> None:
        self.recorder.add(Ack(agent, tuple(self._number_in(each.text) for each in deliveries)))

    def _newest(self, numbers: Iterable[int]) -> float:
        return max((self.invoked[each] for each in numbers if each != STRANGER), default=0)

    def _number_in(self, text: str) -> int:
        word = text[:20].partition(" ")[0]
        return int(word) if word.isdecimal() and int(word) < len(self.invoked) else STRANGER
