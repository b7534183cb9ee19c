"""Each turn as a prompt, and steers on their way into one."""

import asyncio
import os
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from acp import schema

from compass.v1.identity_pb2 import GetCurrentIdentityResponse
from compass_cli.coding.connection import from_variables
from compass_cli.commands.run.acp import permissions
from compass_cli.commands.run.acp.session import Session
from compass_cli.commands.run.program import ProgramFailed
from compass_cli.commands.run.program_reply import patiently, post_reply
from compass_cli.commands.run.program_turns import ProgramTurns, own_variables
from compass_cli.common.briefing import brief
from compass_cli.common.output import hint, say
from compass_client import Client, CompassError, Delivery, Turn

# An agent may read the file that such a word of a prompt names, and ask nobody.
_FILE_SIGN = re.compile(r"(?<![\w\\])@")
_OF_SIGNS = (
    "Compass put a backslash before each at sign that begins a word. It is not in the mail.\n"
)
_UNFINISHED = {
    "refusal": "The model refused to go on.",
    "max_tokens": "The model ran out of tokens before it had finished.",
    "max_turn_requests": "The agent reached its limit of model calls before it had finished.",
}


class AcpTurns(ProgramTurns):
    def __init__(
        self,
        command: Sequence[str],
        *,
        reply: bool,
        timeout: float | None,
        interrupt: bool,
        ask_seconds: float,
    ) -> None:
        super().__init__(command, reply=reply, as_json=False, timeout=timeout)
        self._interrupt = interrupt
        self._ask_seconds = ask_seconds
        self._session: Session | None = None
        self._socket = ""
        # While a prompt runs that a tool's result can bring steers to.
        self._steerable: tuple[Turn, GetCurrentIdentityResponse] | None = None

    @asynccontextmanager
    async def serving(self, client: Client, workspace: str) -> AsyncIterator[None]:
        """Opens the session at once, so that an agent that cannot start takes no mail."""
        with tempfile.TemporaryDirectory(prefix="compass-") as folder:
            self._socket = os.path.join(folder, "steers")
            async with await asyncio.start_unix_server(self._hand_steers_over, self._socket):
                try:
                    await self._live_session(client, workspace)
                    yield
                finally:
                    if self._session is not None:
                        await self._session.close()

    async def _live_session(self, client: Client, workspace: str) -> Session:
        if self._session is None or not self._session.is_alive:
            if self._session is not None:
                await self._session.close()
            own = from_variables(or_local_admin=True).variables() | own_variables(client, workspace)
            tools = schema.McpServerStdio(
                name="compass",
                command=sys.executable,
                args=["-P", "-m", "compass_cli", "mcp", "--steers", self._socket],
                env=[schema.EnvVariable(name=name, value=value) for name, value in own.items()],
            )
            self._session = await Session.start(self._command, os.environ | own, tools)
        return self._session

    async def _run(self, turn: Turn, deliveries: Sequence[Delivery]) -> None:
        if not (deliveries := _news(deliveries)):
            return
        session = await self._live_session(turn.agent.client, turn.agent.workspace)
        try:
            async with asyncio.timeout(self._timeout):
                ending = await self._prompt_until_done(session, turn, deliveries)
        except TimeoutError:
            raise ProgramFailed(f"ran past its timeout of {self._timeout} s") from None
        finally:
            if used := session.meter.take():
                with suppress(CompassError):
                    await turn.report_usage(**used._asdict(), delivery=deliveries[0])
        if ending == "cancelled":
            raise ProgramFailed("cancelled its own prompt")
        if ending == "end_turn" and self._reply:
            await post_reply(turn, deliveries, session.last_words.encode(errors="replace"))
            return
        for line in session.last_words.splitlines():
            say(line)
        # Half an answer must not pass for a whole one, and another try would end the same way.
        if ending != "end_turn":
            reason = _UNFINISHED[ending]
            hint(f"{reason} Its mail is parked (`compass parked`).")
            for each in deliveries:
                await turn.reject(each, reason)

    async def _prompt_until_done(
        self, session: Session, turn: Turn, deliveries: Sequence[Delivery]
    ) -> str:
        reader = await patiently(turn.agent.client.whoami)
        decide = partial(permissions.decide, turn.agent.client, self._ask_seconds)
        while True:
            text = (
                _FILE_SIGN.sub(r"\\@", self._brief(reader, deliveries, turn.remaining)) + _OF_SIGNS
            )
            if not self._interrupt:
                # With --reply, the answer to a steer would go where other mail came from.
                self._steerable = None if self._reply else (turn, reader)
                try:
                    return await session.prompt(text, decide)
                finally:
                    self._steerable = None
            prompting = asyncio.create_task(session.prompt(text, decide))
            steered = asyncio.create_task(_next_steer(turn))
            try:
                await asyncio.wait([prompting, steered], return_when=asyncio.FIRST_COMPLETED)
            finally:
                prompting.cancel()
                steered.cancel()
                await asyncio.wait([prompting, steered])
            if steered.cancelled():
                return prompting.result()
            if not session.is_alive:
                raise ProgramFailed("did not stop when its prompt was cancelled")
            # A prompt that is cancelled early may leave no trace in the session.
            earlier = [replace(each, redelivered=True) for each in deliveries]
            deliveries = [steered.result(), *_news(turn.read_steers()), *earlier]

    def _brief(
        self, reader: GetCurrentIdentityResponse, deliveries: Sequence[Delivery], remaining: int = 0
    ) -> str:
        has_tools = not self._reply
        return brief(
            reader, deliveries, remaining=remaining, budget=sys.maxsize, has_tools=has_tools
        ).text

    def _hand_steers_over(self, _: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The MCP server calls after each of its tools."""
        if self._steerable is not None:
            turn, reader = self._steerable
            if steers := _news(turn.read_steers()):
                writer.write(self._brief(reader, steers).encode())
        writer.close()


def _news(deliveries: Sequence[Delivery]) -> list[Delivery]:
    return [each for each in deliveries if not permissions.is_a_decision(each)]


async def _next_steer(turn: Turn) -> Delivery:
    while permissions.is_a_decision(steer := await turn.next_steer()):
        pass
    return steer
