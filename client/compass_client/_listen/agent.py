"""An agent's place on a stream."""

import asyncio
import itertools
import time
import uuid

from compass.v1 import delivery_pb2
from compass_client._client import Client
from compass_client._errors import CompassError

DEFAULT_MAX_MESSAGES = 100
DEFAULT_MAX_BYTES = 1024 * 1024


class Agent:
    """An attached agent, as `Runner.add` and `Listener.add` return it."""

    def __init__(
        self,
        client: Client,
        slot: int,
        max_messages: int,
        max_bytes: int,
        max_jobs: int,
        pins: bool,
    ) -> None:
        self.id = ""
        self.handle = ""
        self.workspace = ""
        # Makes calls as this agent.
        self.client = client
        self._slot = slot
        self._max_messages = max_messages
        self._max_bytes = max_bytes
        self._max_jobs = max_jobs
        self._wants_pins = pins
        self._reader_id = uuid.uuid4().hex
        self._attempts = itertools.count(1)
        self._added_at = time.monotonic()
        self._turn_id = ""
        self._serial: int | None = None
        self._leaving = False
        self._answered = asyncio.Event()
        self._gone = asyncio.Event()
        self._error: CompassError | None = None

    async def wait(self) -> None:
        """Return once the agent has been removed, or raise the reason why the server let it go."""
        await self._gone.wait()
        if self._error is not None:
            raise self._error

    def __repr__(self) -> str:
        return f"<Agent @{self.handle}>"

    def _attach_request(self) -> delivery_pb2.Attach:
        return delivery_pb2.Attach(
            slot=self._slot,
            key=self.client._credentials.key,
            workspace=self.workspace or self.client._credentials.workspace,
            max_messages=self._max_messages,
            max_bytes=self._max_bytes,
            max_jobs=self._max_jobs,
            reader_id=self._reader_id,
            attempt=next(self._attempts),
            reconnect=bool(self.id),
            turn_id=self._turn_id,
            serial=self._serial,
            include_pins=self._wants_pins and not self.id,
        )

    def _attached(self, result: delivery_pb2.Attached) -> None:
        self.id, self.handle, self.workspace = result.account_id, result.handle, result.workspace
        self._serial = result.serial
        self._answered.set()

    def _detached(self, error: CompassError | None) -> None:
        self._error = error
        self._answered.set()
        self._gone.set()
