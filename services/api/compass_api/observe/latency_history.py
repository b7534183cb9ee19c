"""Writes this node's fan-out latency to PostgreSQL, where every node's adds up by the minute."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from compass_api.observe import metrics
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.store.oversight import fleet_health

log = logging.getLogger(__name__)

_WRITE_SECONDS = 5


@asynccontextmanager
async def recording_latency(database: AsyncDatabase) -> AsyncIterator[None]:
    stopping = asyncio.Event()

    async def record() -> None:
        while not stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), _WRITE_SECONDS)
            try:
                for workspace_id, histogram in metrics.FANOUT.take_recent().items():
                    await database.run(workspace_id, fleet_health.record_latency, histogram)
            except DatabaseTrouble:
                log.warning("the last seconds of latency history are lost: the database is down")

    recording = asyncio.create_task(record())
    try:
        yield
    finally:
        stopping.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(recording, 1)
