"""A SubscribeComms stream that records its frames."""

import threading
from contextlib import suppress

import grpc

from compass.v1 import comms_pb2, comms_pb2_grpc
from tests.support.waiting import wait_until


class Subscriber:
    def __init__(self, actor, **request):
        self.frames = []
        self.code = None
        stub = comms_pb2_grpc.CommsServiceStub(actor.world.connection(actor.address))
        self._call = stub.SubscribeComms(
            comms_pb2.SubscribeCommsRequest(**request),
            metadata=[("authorization", f"Bearer {actor.key}")],
            wait_for_ready=True,
        )
        self._taken = 0
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()
        if not request.get("since_seq"):
            self.first = wait_until(lambda: self.frames)[0]
            self._taken = 1

    def close(self):
        self._call.cancel()
        self._thread.join()

    def ended(self):
        return wait_until(lambda: self.code)

    def through(self, is_last, timeout=10):
        """The frames since the last call, up to and with the first that satisfies `is_last`."""
        start = self._taken

        def end():
            return next((n for n, f in enumerate(self.frames[start:], 1) if is_last(f)), None)

        self._taken += wait_until(end, timeout)
        return self.frames[start : self._taken]

    def drained(self, admin):
        """All that has happened so far. A new user, whom everyone sees, marks the end."""
        marker = admin.world.user("marker").id
        return self.through(lambda frame: frame.account_changed.account.id == marker)[:-1]

    def _read(self):
        with suppress(grpc.RpcError):
            for frame in self._call:
                self.frames.append(frame)
        self.code = self._call.code()


def payloads(frames, kind):
    return [getattr(frame, kind) for frame in frames if frame.WhichOneof("payload") == kind]
