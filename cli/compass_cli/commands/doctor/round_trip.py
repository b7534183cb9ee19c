"""The test post of `compass doctor`, in a channel that no working agent is sent."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from compass.v1 import comms_pb2
from compass_cli.commands.doctor.findings import Broken, Findings
from compass_cli.common.output import counted, hint
from compass_cli.common.session import acting_as
from compass_client import Client, CompassError, Listener, NotFound

_CHANNEL = "compass-doctor"
_PROBE_ROLE = "Takes the test posts of compass doctor"
# Receipts list a mention of nobody once the post is routed, even if it has no recipient.
_TEXT = "A test post by compass doctor, for @nobody-at-all"
# The sweeper leaves a post alone for this long, so only a worker can have routed it sooner.
_SWEEPER_WAITS_SECONDS = 2
_PATIENCE_SECONDS = 6
_POLL_SECONDS = 0.02
_USE_AN_ADMINS_KEY = "With an admin's key, `compass doctor` tries it on a test agent."
_START_A_WORKER = (
    "Start a worker (`compass worker`), and check that it and the API node reach Redis."
)


async def check_round_trip(client: Client, findings: Findings, me: comms_pb2.Account) -> None:
    if me.HasField("agent"):
        await _check_as_agent(client, findings, me.handle)
    elif me.user.service:
        # Names at the root are shared, and one service cannot see the channel of another.
        await _check_routing(
            client, findings, await _own_channel(client, f"{_CHANNEL}-{me.id[-8:]}")
        )
        findings.add("hand-over", "skipped", "A service has no agents.", _USE_AN_ADMINS_KEY)
    else:
        async with _test_agent(client) as probe:
            message = await _check_routing(client, findings, probe.agent.home_channel_id)
            await _check_hand_over(client, findings, probe.handle, message)


async def _check_as_agent(client: Client, findings: Findings, handle: str) -> None:
    inbox = await client.peek_inbox()
    if inbox.paused:
        raise Broken(
            f"@{handle} is paused: it gets no mail, and its posts are not delivered.",
            f"Its owner runs `compass resume {handle}`.",
        )
    await _check_routing(client, findings, await _own_channel(client, _CHANNEL, anchor=handle))
    waiting = len(inbox.deliveries) + inbox.remaining
    detail = f"It would take the agent's mail: {waiting} waiting, {inbox.parked} parked."
    if inbox.parked:
        findings.add("hand-over", "warning", detail, "Its owner sees why with `compass parked`.")
    else:
        findings.add("hand-over", "skipped", detail, _USE_AN_ADMINS_KEY)


async def _own_channel(client: Client, name: str, anchor: str = "") -> str:
    try:
        channel = await client.get_channel(f"@{anchor}/{name}" if anchor else name)
    except NotFound:
        channel = await client.create_channel(name, anchor=anchor)
    return channel.id


@asynccontextmanager
async def _test_agent(client: Client) -> AsyncIterator[comms_pb2.Account]:
    """New each time, so that two doctors never displace each other."""
    probe = await client.create_agent(f"doctor-{secrets.token_hex(4)}", role=_PROBE_ROLE)
    try:
        yield probe
    finally:
        try:
            await client.retire_agent(probe.handle)
        except CompassError:
            hint(f"The test agent is left over. `compass retire {probe.handle}` removes it.")


async def _check_routing(client: Client, findings: Findings, channel_id: str) -> comms_pb2.Message:
    began = time.monotonic()
    message = await client.post(channel_id, _TEXT)
    findings.add("post", "ok", f"Stored in {_since(began)}.")
    await _until_routed(client, message)
    if time.monotonic() - began >= _SWEEPER_WAITS_SECONDS:
        # One late post may be a worker that was starting.
        began = time.monotonic()
        await _until_routed(client, message := await client.post(channel_id, _TEXT))
    if time.monotonic() - began >= _SWEEPER_WAITS_SECONDS:
        raise Broken(
            f"Two posts were routed late, the last in {_since(began)}, as when the sweeper stands "
            "in. The workers are down, overloaded or cut off from Redis.",
            _START_A_WORKER,
        )
    findings.add("routing", "ok", f"A worker routed it within {_since(began)}.")
    return message


async def _until_routed(client: Client, message: comms_pb2.Message) -> None:
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while not (receipts := await client.get_receipts(message)).unresolved_mentions:
        if receipts.paused:
            raise Broken(
                f"The post was paused. It follows {counted(receipts.hops, 'hop')} between agents, "
                "which is over the agent's hop budget.",
                f"Its owner runs `compass resume {message.id}`, which starts the count again.",
            )
        if time.monotonic() > give_up_at:
            cure = f"{_START_A_WORKER} Start a sweeper too (`compass sweeper`)."
            raise Broken(f"Nothing routed the post in {_PATIENCE_SECONDS} s.", cure)
        await asyncio.sleep(_POLL_SECONDS)


async def _check_hand_over(
    client: Client, findings: Findings, probe: str, message: comms_pb2.Message
) -> None:
    async with acting_as(client, probe) as reader, Listener(reader) as listener:
        began = time.monotonic()
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await listener.add()
                async for batch in listener:
                    listener.ack(batch)
                    if any(each.id == message.id for each in batch.deliveries):
                        break
                await listener.flush()
        except NotFound:
            detail = "The test agent has no grant, as it was not made by an admin."
            findings.add("hand-over", "skipped", detail, _USE_AN_ADMINS_KEY)
        except TimeoutError:
            raise Broken(
                f"The post was routed, but no stream was handed it in {_PATIENCE_SECONDS} s.",
                "Check that the API node reaches Redis, and that any proxy passes gRPC streams.",
            ) from None
        else:
            findings.add("hand-over", "ok", f"A test agent got it and acked it in {_since(began)}.")


def _since(began: float) -> str:
    return f"{(time.monotonic() - began) * 1_000:,.0f} ms"
