"""A bare Listen stream that does nothing by itself but confirm frames, and records what it gets."""

import itertools
import queue
import threading
from collections import defaultdict
from typing import NamedTuple

import grpc

from compass.v1 import delivery_pb2 as pb
from compass.v1 import delivery_pb2_grpc


class Got(NamedTuple):
    id: str
    text: str
    is_steer: bool
    redelivered: bool


class Batch(NamedTuple):
    got: list[Got]
    remaining: int
    retry: bool

    @property
    def texts(self):
        return [each.text for each in self.got]

    @property
    def ids(self):
        return [each.id for each in self.got]


class Listener:
    def __init__(self, world, address=None, confirm=True, metadata=()):
        self.frames = []
        self.status = None
        self.confirm = confirm
        self._requests = queue.SimpleQueue()
        self._numbers = itertools.count(1)
        self._slots = {}
        self._attached, self._detached, self._outcomes = {}, {}, {}
        self._batches = defaultdict(list)
        self._pins = defaultdict(list)
        self._changed = threading.Condition()
        stub = delivery_pb2_grpc.DeliveryServiceStub(world.connection(address or world.address))
        self._call = stub.Listen(
            iter(self._requests.get, None), metadata=metadata, wait_for_ready=True
        )
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def close(self):
        self._call.cancel()
        self._requests.put(None)
        self._thread.join()

    def send(self, **fields):
        self._requests.put(pb.ListenRequest(**fields))

    def attach(self, *agents, **fields):
        slots = [next(self._numbers) for _ in agents]
        self._slots.update(zip(agents, slots, strict=True))
        self.send(
            attaches=[pb.Attach(slot=self._slots[each], key=each.key, **fields) for each in agents]
        )
        self.wait(lambda: all(slot in self._attached or slot in self._detached for slot in slots))
        return self

    def detach(self, agent):
        self.send(detach_slots=[self._slots[agent]])
        return self.detached(agent)

    def detached(self, agent):
        return self.wait(lambda: self._detached.get(self._slots[agent]))

    def is_attached(self, agent):
        return self._slots[agent] in self._attached.keys() - self._detached.keys()

    def ended(self):
        return self.wait(lambda: self.status)

    def batch(self, agent, timeout=10):
        """The agent's next batch."""
        batches = self._batches[self._slots[agent]]
        self.wait(lambda: batches, timeout)
        return batches.pop(0)

    def take(self, agent, count, timeout=10):
        """The agent's next `count` messages, however they were batched."""
        got = []
        while len(got) < count:
            got += self.batch(agent, timeout).got
        assert len(got) == count, got
        return got

    def texts(self, agent, count, timeout=10):
        return [each.text for each in self.take(agent, count, timeout)]

    def pins(self, agent):
        """The texts of each batch of pins so far."""
        return self._pins[self._slots[agent]]

    def unread(self, agent):
        return [each for batch in self._batches[self._slots[agent]] for each in batch.got]

    def ack(self, agent, ids):
        self.operate(pb.OPERATION_KIND_ACK, [agent], message_ids=ids)

    def begin(self, agent, ids=(), **fields):
        outcome = self.operate(pb.OPERATION_KIND_BEGIN_TURN, [agent], message_ids=ids, **fields)
        return outcome.turn_ids[0]

    def end(self, agent, turn_id, ids=(), failed=False):
        return self.operate(
            pb.OPERATION_KIND_END_TURN, [agent], turn_ids=[turn_id], message_ids=ids, failed=failed
        )

    def operate(self, kind, agents, **fields):
        number = next(self._numbers)
        slots = [self._slots[agent] for agent in agents]
        self.send(operations=[pb.Operation(id=number, kind=kind, slots=slots, **fields)])
        return self.wait(lambda: self._outcomes.get(number))

    def wait(self, condition, timeout=10):
        with self._changed:
            self._changed.wait_for(lambda: condition() or self.status, timeout)
            value = condition()
        assert value, f"gave up waiting; the stream's status is {self.status}"
        return value

    def _read(self):
        try:
            for frame in self._call:
                with self._changed:
                    self._record(frame)
                    self._changed.notify_all()
                if frame.frame and self.confirm:
                    self.send(received=frame.frame)
        except grpc.RpcError:
            pass
        with self._changed:
            self.status = self._call.code(), self._call.details()
            self._changed.notify_all()

    def _record(self, frame):
        self.frames.append(frame)
        self._attached.update((each.slot, each) for each in frame.attached)
        self._outcomes.update((each.id, each) for each in frame.outcomes)
        self._detached.update((each.slot, each) for each in frame.detached)
        for batch in frame.batches:
            got = []
            for index in [*batch.steers, *batch.delivers]:
                message = frame.envelopes[index].message
                text = message.blocks[0].text
                got.append(Got(message.id, text, index in batch.steers, index in batch.redelivered))
            for slot in batch.slots:
                if batch.pins:
                    pinned = [frame.envelopes[index].message for index in batch.pins]
                    self._pins[slot].append([message.blocks[0].text for message in pinned])
                else:
                    self._batches[slot].append(Batch(got, batch.remaining, batch.retry))
