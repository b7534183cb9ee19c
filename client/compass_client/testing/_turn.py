"""Runs one turn of a handler against the stub."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from compass.v1 import delivery_pb2
from compass_client._arguments import one_or_many
from compass_client._client import Client
from compass_client._listen.agent import DEFAULT_MAX_BYTES, DEFAULT_MAX_MESSAGES, Agent
from compass_client._listen.handlers import time_limited
from compass_client._listen.held_mail import HeldMail, Parcel
from compass_client._listen.plain_handlers import AnyHandler, as_async
from compass_client._listen.turn import Turn
from compass_client._mail import Delivery, fetched_batch, read_by
from compass_client.testing._records import Mail, Played, Script
from compass_client.testing._stub import Stub, StubChannel

_NOT_MAIL = "Mail is a string, a Mail, or a list of these, not {found}."

GivenMail = str | Mail | Iterable[str | Mail]


class _Cycle(HeldMail):
    def take_steers(self, turn: Turn, most: int | None) -> list[Delivery]:  # type: ignore[override]
        return super().take_steers(most)

    def take_answers(self, turn: Turn, message_ids: Iterable[str]) -> None:  # type: ignore[override]
        super().take_answers(message_ids)

    async def until_on_record(self) -> None:
        """There is no record."""


def play(
    handler: AnyHandler,
    mail: GivenMail,
    *,
    steers: GivenMail = (),
    answers: Mapping[str, Script] | None = None,
    name: str = "agent",
    timeout: float = 30,
    catch: bool = False,
) -> Played:
    """Run one turn of the agent `name` on `mail`, with no server. `steers` come in mid-turn.

    `answers` has, by the name of an agent or a `#queue`, what its requests get. An error of the
    handler is raised or, with `catch`, is the result's `error`.
    """
    options: dict[str, Any] = {"answers": answers, "name": name, "timeout": timeout, "catch": catch}
    return asyncio.run(play_async(handler, mail, steers=steers, **options))


async def play_async(
    handler: AnyHandler,
    mail: GivenMail,
    *,
    steers: GivenMail = (),
    answers: Mapping[str, Script] | None = None,
    name: str = "agent",
    timeout: float = 30,
    catch: bool = False,
) -> Played:
    """`play`, for a test that is async itself."""
    handle = time_limited(as_async(handler), timeout, "timeout")
    stub, cycle = Stub(name, answers or {}), _Cycle()
    client = Client("127.0.0.1:1", "stub", workspace="", tls=False)
    client._connection._channel = cast(Any, StubChannel(stub))
    agent = Agent(client, 1, DEFAULT_MAX_MESSAGES, DEFAULT_MAX_BYTES, 1, pins=False)
    agent._attached(
        delivery_pb2.Attached(account_id=stub.account.id, handle=name, workspace="main")
    )

    def arrive(given: list[Mail]) -> None:
        response = delivery_pb2.FetchResponse(deliveries=map(stub.deliver, given))
        cycle.receive(Parcel(read_by(client, fetched_batch(response))))

    if not (batch := _listed(mail)):
        raise ValueError("A turn has mail. Give at least one message.")
    arrive(batch)
    turn = Turn(agent, cycle.take_batch(len(batch), DEFAULT_MAX_BYTES), 0, (), cycle)
    arrive([replace(each, is_steer=True) for each in _listed(steers)])
    try:
        await handle(turn)
    except Exception as error:
        if not catch:
            raise
        return replace(stub.played(), error=error)
    await client.ack(cycle.finish_turn(handled=True))
    return stub.played()


def _listed(given: GivenMail) -> list[Mail]:
    items: list[str | Mail] = one_or_many(given, (str, Mail), _NOT_MAIL)
    return [Mail(each) if isinstance(each, str) else each for each in items]
