"""The agent's process, and its one session."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar, cast

import acp
from acp import schema

from compass_cli.commands.run.acp.meter import Meter
from compass_cli.commands.run.program import CannotStart, ProgramFailed, end_group

T = TypeVar("T")
# Gives the option that was chosen, if any.
Decide = Callable[[schema.ToolCallUpdate, list[schema.PermissionOption]], Awaitable[str | None]]

_LONGEST_LINE_BYTES = 64 * 2**20
_START_SECONDS = 120
_CANCEL_SECONDS = 5
_WITHDRAW_SECONDS = 3
_POLL_SECONDS = 0.2


class Session:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.meter = Meter()
        # The last thing that it said with no tool call in between.
        self.last_words = ""
        self._has_moved_on = False
        self._process = process
        self._id = ""
        self._decide: Decide | None = None
        self._deciding: set[asyncio.Future[str | None]] = set()
        self._calls: dict[str, dict[str, Any]] = {}
        self._connection = acp.connect_to_agent(
            cast("acp.Client", self), process.stdin, process.stdout, observers=[self.meter.observe]
        )
        self._watching = asyncio.create_task(self._hang_up_on_exit())

    @classmethod
    async def start(
        cls, command: Sequence[str], env: Mapping[str, str], tools: schema.McpServerStdio
    ) -> "Session":
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=pipe,
                stdout=pipe,
                env=env,
                limit=_LONGEST_LINE_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotStart(error.errno, error.strerror) from None
        session = cls(process)
        try:
            await session._open(tools)
        except BaseException:
            await session.close()
            raise
        return session

    async def _open(self, tools: schema.McpServerStdio) -> None:
        us = schema.Implementation(name="compass", version=version("compass-comms"))
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._answer(
                    self._connection.initialize(acp.PROTOCOL_VERSION, client_info=us)
                )
                made = await self._answer(
                    self._connection.new_session(os.getcwd(), mcp_servers=[tools])
                )
        except TimeoutError:
            raise ProgramFailed(f"opened no session in {_START_SECONDS} s") from None
        self._id = made.session_id

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def prompt(self, text: str, decide: Decide) -> str:
        """Returns why it stopped. If this is cancelled, so is the prompt, or else the process."""
        self.last_words, self._decide, self._calls = "", decide, {}
        block = schema.TextContentBlock(type="text", text=text)
        running = asyncio.create_task(self._answer(self._connection.prompt(self._id, [block])))
        try:
            return (await asyncio.shield(running)).stop_reason
        except asyncio.CancelledError:
            try:
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await self._answer(self._connection.cancel(self._id))
                    await self._stop_deciding()
                    await running
            except ProgramFailed:
                pass
            except TimeoutError:
                await self.close()
            raise
        finally:
            running.cancel()
            await self._stop_deciding()

    async def close(self) -> None:
        await end_group(self._process.pid)
        await asyncio.shield(self._watching)

    async def _hang_up_on_exit(self) -> None:
        """A child of it may hold its output open, and `wait` would wait for that too."""
        while self.is_alive:
            await asyncio.sleep(_POLL_SECONDS)
        await asyncio.sleep(_POLL_SECONDS)  # Its last answer may still be in the pipe.
        with suppress(OSError):
            await self._connection.close()

    async def _answer(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except acp.RequestError as error:
            detail = f" {json.dumps(error.data)}" if error.data else ""
            raise ProgramFailed(
                f"answered with an error: {str(error).rstrip('.')}{detail}"
            ) from None
        except ValueError:
            raise ProgramFailed("gave an answer that is not of the protocol") from None
        except OSError:
            await self.close()
            raise ProgramFailed(f"exited with status {self._process.returncode}") from None

    async def _stop_deciding(self) -> None:
        """Each is cancelled only once, and has a moment to withdraw its ask."""
        self._decide, deciding, self._deciding = None, self._deciding, set()
        for each in deciding:
            each.cancel()
        if deciding:
            await asyncio.wait(deciding, timeout=_WITHDRAW_SECONDS)

    # The agent calls these two.

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._has_moved_on and text.strip():
                    self.last_words, self._has_moved_on = "", False
                self.last_words += text
            case schema.ToolCallStart():
                self._has_moved_on = True
                self._note_call(update)
            case schema.ToolCallProgress():
                self._note_call(update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        outcome: schema.DeniedOutcome | schema.AllowedOutcome
        outcome = schema.DeniedOutcome(outcome="cancelled")
        if self._decide is not None:
            whole = tool_call.model_copy(update=self._note_call(tool_call))
            self._deciding.add(deciding := asyncio.ensure_future(self._decide(whole, options)))
            await asyncio.wait([deciding])
            self._deciding.discard(deciding)
            if not deciding.cancelled() and (option_id := deciding.result()) is not None:
                outcome = schema.AllowedOutcome(outcome="selected", option_id=option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    def _note_call(self, update: Any) -> dict[str, Any]:
        """A request for permission may give no more than the id of a call that was announced."""
        known = self._calls.setdefault(update.tool_call_id, {})
        for name in "title", "name", "kind", "raw_input":
            known[name] = getattr(update, name) or known.get(name)
        return known
