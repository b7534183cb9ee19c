"""Agents of the SDK that the story directs one step at a time."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import click

from compass_client import Agent, Client, Runner, Turn

Result = TypeVar("Result")

_PATIENCE_SECONDS = 30


class Unexpected(Exception):
    """What happened is not what the story says."""


def check(holds: bool, claim: str) -> None:
    if not holds:
        raise Unexpected(f"it is not true that {claim}.")


async def soon(awaited: Awaitable[Result], what: str) -> Result:
    try:
        return await asyncio.wait_for(awaited, _PATIENCE_SECONDS)
    except TimeoutError:
        raise Unexpected(f"{_PATIENCE_SECONDS} s passed without {what}.") from None


def narrate(who: str, what: str) -> None:
    click.echo(f"   {click.style(f'{who:<9}', fg='cyan')} {what}")


class Actor:
    """Its handler stays in each turn until the story says `finish`."""

    def __init__(self, name: str, key: str, admin: Client, runner: Runner) -> None:
        self.name = name
        self.client = admin.with_key(key)
        self._key = key
        self._runner = runner
        self._agent: Agent | None = None
        self._turns: asyncio.Queue[Turn] = asyncio.Queue()
        self._finishes = asyncio.Semaphore(0)

    async def come_online(self) -> None:
        self._agent = await self._runner.add(self._handle, self._key)

    async def go_offline(self) -> None:
        assert self._agent is not None
        self._runner.remove(self._agent)
        await soon(self._agent.wait(), f"@{self.name} going offline")

    async def starts_turn_with(self, *texts: str) -> Turn:
        turn = await soon(self._turns.get(), f"a turn of @{self.name}")
        got = [delivery.text for delivery in turn.deliveries]
        check(got == list(texts), f"@{self.name} got {list(texts)}; it got {got}")
        narrate(f"@{self.name}", "starts a turn with " + " + ".join(f'"{text}"' for text in got))
        return turn

    async def handles(self, *texts: str) -> None:
        await self.starts_turn_with(*texts)
        self.finish()

    def finish(self) -> None:
        self._finishes.release()

    async def _handle(self, turn: Turn) -> None:
        self._turns.put_nowait(turn)
        await self._finishes.acquire()
