"""Ends a wait for mail that its HTTP client has given up, lest it be offered the next message.

With no session, a cancellation is a request of its own, which the MCP SDK cannot match to the wait.
Nor does it notice a closed connection in every version of the protocol.
"""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from starlette.requests import Request


class AbandonedWaits:
    def __init__(self) -> None:
        self._cancelled: dict[tuple[str, str], asyncio.Future[None]] = {}

    async def until_abandoned(
        self, context: ServerRequestContext[Any], call: asyncio.Task[Any]
    ) -> None:
        """Or until the call is done."""
        request = context.request
        assert isinstance(request, Request)
        key = request.state.identity.account.id, str(context.request_id)
        cancelled = self._cancelled[key] = asyncio.get_running_loop().create_future()
        # The body has been read, so all that can follow is the disconnection.
        closed = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([call, cancelled, closed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            closed.cancel()
            if self._cancelled.get(key) is cancelled:
                del self._cancelled[key]

    async def on_cancelled(
        self, context: ServerRequestContext[Any], params: types.CancelledNotificationParams
    ) -> None:
        if isinstance(context.request, Request):
            with suppress(KeyError):
                key = context.request.state.identity.account.id, str(params.request_id)
                self._cancelled.pop(key).set_result(None)
