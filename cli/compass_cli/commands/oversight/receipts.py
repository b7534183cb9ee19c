"""`compass receipts`, `explain` and `inbox`."""

import click

from compass.v1 import delivery_pb2, oversight_pb2
from compass_cli.common.message_ids import id_or_latest
from compass_cli.common.message_labels import message_dict, topic_label
from compass_cli.common.names import Directory, agent_argument
from compass_cli.common.output import (
    as_dict,
    counted,
    enum_word,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_message,
    say_table,
)
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@click.argument("message")
@json_option
@with_client
async def receipts(client: Client, message: str, as_json: bool) -> None:
    """Show where a message stands with each agent that it is for.

    MESSAGE is an id or its beginning, as `compass post` and `compass history` show it, or a
    channel, for its latest message.
    """
    found = await client.get_receipts(await id_or_latest(client, message))
    if as_json:
        say_json(as_dict(found))
        return
    if found.receipts:
        name = (await Directory.load(client)).name
        rows = [
            (
                name(each.agent_account_id, f"{each.owner_handle}/{each.agent_handle}"),
                enum_word(delivery_pb2.DeliveryKind, each.kind) if each.kind else "",
                _state_name(each.state),
            )
            for each in found.receipts
        ]
        say_table(("AGENT", "KIND", "STATE"), sorted(rows))
    if found.job or not found.receipts:
        say(found.job or "It is for no agent so far.")
    if found.paused:
        say("The post is paused, so its mentions have steered nobody yet. See `compass paused`.")
    if found.unresolved_mentions:
        mentions = ", ".join(f"@{each}" for each in found.unresolved_mentions)
        say(f"Mentions that steered nobody: {mentions}")
    if found.cause_message_id:
        say(f"It answers {found.cause_message_id}, in a chain from {found.root_message_id}.")
    if found.hops:
        say(f"It follows {counted(found.hops, 'hop')} between agents.")
    hint(f"`compass explain {found.message_id} AGENT` says why, for any agent.")


def _state_name(state: "oversight_pb2.ReceiptState.ValueType") -> str:
    name = oversight_pb2.ReceiptState.Name(state)
    return name.removeprefix("RECEIPT_STATE_").replace("_", " ").lower()


@click.command()
@click.argument("message")
@agent_argument
@json_option
@with_client
async def explain(client: Client, message: str, name: str, as_json: bool) -> None:
    """Say why an agent has or has not got a message.

    MESSAGE is an id or its beginning, as `compass post` and `compass history` show it, or a
    channel, for its latest message.
    """
    receipt = await client.explain(await id_or_latest(client, message), name)
    if as_json:
        say_json(as_dict(receipt))
    else:
        say(receipt.explanation)


@click.command()
@agent_argument
@click.option("-n", "--limit", type=click.IntRange(1, 1_000), default=50, show_default=True)
@json_option
@with_client
async def inbox(client: Client, name: str, limit: int, as_json: bool) -> None:
    """Peek at what an agent is owed, steers first. It acks nothing and displaces no reader."""
    peeked = await client.peek_inbox(name, max_messages=limit)
    owed = [(each, each.kind == delivery_pb2.DELIVERY_KIND_STEER) for each in peeked.deliveries]
    if as_json:
        deliveries = [
            message_dict(each.message, each.channel_name, each.topic_name) | {"steer": is_steer}
            for each, is_steer in owed
        ]
        say_json(as_dict(peeked, deliveries=deliveries))
        return
    for each, is_steer in owed:
        where = topic_label(f"#{each.channel_name}", each.topic_name)
        say_message(each.message, where, ["steer"] * is_steer)
    if not owed:
        say(f"Nothing is waiting for @{name}.")
    if peeked.remaining:
        say(f"And {peeked.remaining} more.")
    if peeked.turn_began_at_unix_ms:
        say(f"@{name} has been in a turn since {local_time(peeked.turn_began_at_unix_ms)}.")
    if peeked.paused:
        say(f"@{name} is paused, until `compass resume {name}`.")
    if peeked.parked:
        say(f"It has {counted(peeked.parked, 'parked message')}: `compass parked list {name}`.")
