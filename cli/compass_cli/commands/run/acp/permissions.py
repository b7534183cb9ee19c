"""An agent's request for permission, put to its owner as an ask."""

import asyncio
import json
from contextlib import suppress

from acp import schema

from compass.v1 import comms_pb2
from compass_cli.commands.run.program_reply import patiently
from compass_cli.common.output import hint, inert
from compass_client import Client, CompassError, Delivery, ask, asks_of, question
from compass_web.tools import TOOLS

_HEADER = "Permission"
_POLL_SECONDS = 0.5
_MOST_SHOWN_CHARACTERS = 8_000
# As Claude Code and OpenCode name them.
_OWN_TOOLS = {start + name for start in ("mcp__compass__", "compass_") for name in TOOLS}


async def decide(
    client: Client,
    seconds: float,
    call: schema.ToolCallUpdate,
    options: list[schema.PermissionOption],
) -> str | None:
    """The id of the option to take. Anything but the owner's choice of another means no."""
    by_kind = {each.kind: each.option_id for each in reversed(options)}
    # Or the owner would be asked about every reply. Compass judges those calls itself.
    if _is_own_tool(call) and "allow_once" in by_kind:
        return by_kind["allow_once"]
    try:
        chosen = await _ask_owner(client, seconds, call, options)
    except CompassError as error:
        hint(f"The owner could not be asked for permission, so it is refused. {error}")
        chosen = None
    return by_kind.get("reject_once") if chosen is None else chosen


def is_a_decision(delivery: Delivery) -> bool:
    """The answer to such an ask is also a steer, and no news to the agent unless it has words."""
    asks = (block.ask_answer.ask for block in delivery.message.blocks)
    questions = (each.questions[0] for each in asks if each.human_approval)
    return any(each.header == _HEADER and not each.custom_text for each in questions)


def _is_own_tool(call: schema.ToolCallUpdate) -> bool:
    match call.field_meta:
        case {"gemini-cli": {"mcp": {"server_name": "compass"}}}:
            return True
    # The title of a shell's call is the command, which the model chose.
    return call.kind in (None, "other") and (call.name or call.title) in _OWN_TOOLS


async def _ask_owner(
    client: Client,
    seconds: float,
    call: schema.ToolCallUpdate,
    options: list[schema.PermissionOption],
) -> str | None:
    owner_id = (await patiently(client.whoami)).account.agent.owner_user_id
    owner = next(each for each in await client.list_accounts() if each.id == owner_id)
    labels = [f"{inert(each.name)[:100]} ({each.kind.replace('_', ' ')})" for each in options]
    asking = question(_described(call), labels, header=_HEADER)
    dm = await client.open_dm(owner.handle)
    message = await client.post(dm, ask(asking, human_approval=True))
    hint(f"Asked @{owner.handle} for permission. `compass asks` shows it.")
    try:
        async with asyncio.timeout(seconds):
            chosen = await _choice(client, message)
    except TimeoutError:
        await _withdraw(client, message, "No answer came in time", call)
        return None
    except asyncio.CancelledError:
        await _withdraw(client, message, "The work was interrupted", call)
        raise
    return options[int(chosen[0]) - 1].option_id if chosen else None


async def _withdraw(
    client: Client, message: comms_pb2.Message, why: str, call: schema.ToolCallUpdate
) -> None:
    """Or the ask would stay open, for a yes that no longer does anything."""
    title = _title(call)[:_MOST_SHOWN_CHARACTERS].replace("`", "'")
    with suppress(CompassError):
        await client.redact(message)
        await client.reply(message, f"{why}, so I withdrew my ask and did not use `{title}`.")


def _title(call: schema.ToolCallUpdate) -> str:
    return inert(call.title or call.name or call.kind or "a tool with no name")


async def _choice(client: Client, message: comms_pb2.Message) -> list[str]:
    while True:
        asks = asks_of(await patiently(lambda: client.get_message(message)))
        if not asks or asks[0].answered:
            return list(asks[0].questions[0].chosen_option_ids) if asks else []
        await asyncio.sleep(_POLL_SECONDS)


def _described(call: schema.ToolCallUpdate) -> str:
    details = call.raw_input or [each.model_dump(exclude_none=True) for each in call.content or ()]
    text = f"May I use this tool? {_title(call)}"
    if details:
        text += "\n" + inert(json.dumps(details, ensure_ascii=False))
    if (more := len(text) - _MOST_SHOWN_CHARACTERS) > 0:
        return f"{text[:_MOST_SHOWN_CHARACTERS]}\nAnother {more:,} characters are not shown."
    return text
