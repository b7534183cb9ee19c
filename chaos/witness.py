"""Turns the messages that clients see into records, and keeps the little that a run steers by."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from chaos.cast import Member
from chaos.history import STRANGER, Mail, Receipt, Recorder, Stored
from compass.v1 import comms_pb2
from compass_client import Delivery, text_of

# It tells managers of lapsed turns, in their home channels.
_SYSTEM = "compass"


class Witness:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # By post: when it was invoked.
        self.invoked: list[float] = []
        # By agent: when the newest post that it has been delivered was invoked.
        self.newest: dict[int, float] = defaultdict(float)
        # Those not marked as repeats. The checker counts exactly.
        self.deliveries = 0
        self.last_receipt_at = 0.0
        self._post_of: dict[str, int] = {}

    def new_post(self, mentions: Iterable[Member]) -> tuple[int, str]:
        """Its number and its text."""
        number = len(self.invoked)
        self.invoked.append(self.recorder.now())
        return number, " ".join([str(number), *(f"@{each.handle}" for each in mentions)])

    def identify(self, message: comms_pb2.Message) -> int:
        if message.id not in self._post_of:
            word = text_of(message).partition(" ")[0]
            is_ours = word.isdecimal() and int(word) < len(self.invoked)
            self._post_of[message.id] = int(word) if is_ours else STRANGER
            self.recorder.add(Stored(self._post_of[message.id], message.id))
        return self._post_of[message.id]

    def received(
        self,
        agents: tuple[int, ...],
        deliveries: Sequence[Delivery],
        since: float,
        *,
        acked: bool = True,
    ) -> float:
        """Returns when the newest of these posts was invoked, or `since` if that is later."""
        ours = [each for each in deliveries if each.author != _SYSTEM]
        mail = tuple(Mail(self.identify(each.message), each.is_steer) for each in ours)
        if not mail:
            return since
        known = [each for each in mail if each.post != STRANGER]
        since = max([since, *(self.invoked[each.post] for each in known)])
        self.last_receipt_at = self.recorder.now()
        self.recorder.add(Receipt(agents, mail, since, self.last_receipt_at, acked))
        self.deliveries += len(agents) * sum(not each.redelivered for each in ours)
        newest = max((self.invoked[each.post] for each in known if not each.is_steer), default=0)
        for agent in agents:
            self.newest[agent] = max(self.newest[agent], newest)
        return since
