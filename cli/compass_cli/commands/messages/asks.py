"""`compass ask`, `compass asks` and `compass answer`."""

import re
from dataclasses import dataclass

import click

from compass.names import author_name, fold
from compass.v1 import comms_pb2
from compass_cli.common.message_labels import MessageLabels
from compass_cli.common.names import channel_argument, find_channel
from compass_cli.common.output import as_dict, hint, inert, json_option, say, say_json, say_message
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.typed_text import TakesText, required_text
from compass_client import Client, asks_of, question
from compass_client import ask as ask_block

_PART_OF_AN_ID = re.compile(r"[0-9a-f-]{6,36}", re.IGNORECASE)


@dataclass(frozen=True)
class _Open:
    ask: comms_pb2.Ask
    message: comms_pb2.Message
    place: str


@click.command(cls=TakesText)
@channel_argument
@click.argument("text", metavar="QUESTION", nargs=-1, callback=required_text)
@click.option("-o", "--option", "options", metavar="LABEL", multiple=True, help="Repeat for more.")
@click.option("--recommend", metavar="LABEL", help="The option that you would choose.")
@click.option("--multiple", is_flag=True, help="Several options may be chosen.")
@click.option("--human", is_flag=True, help="Only a person may answer.")
@click.option("--topic", default="", help="The topic, created if it is new.")
@as_option
@json_option
@with_client
async def ask(
    client: Client,
    name: str,
    text: str,
    options: tuple[str, ...],
    recommend: str | None,
    multiple: bool,
    human: bool,
    topic: str,
    agent: str | None,
    as_json: bool,
) -> None:
    """Put a question to a channel, and print the id of the ask."""
    asked = question(text, options, multiple=multiple, recommended=recommend)
    async with acting_as(client, agent) as author:
        message = await author.post(
            await find_channel(author, name),
            ask_block(asked, human_approval=human),
            topic=topic,
            create_topic=bool(topic),
        )
    for mention in message.unresolved_mentions:
        hint(f"@{mention} steered nobody, as it is in a question. Mention it with `compass post`.")
    (posted,) = asks_of(message)
    if as_json:
        say_json(as_dict(posted, message_id=message.id))
    else:
        say(posted.ask_id)
        hint("That is the ask. Any participant can settle it with `compass answer`.")


@click.command()
@click.argument("name", metavar="[CHANNEL]", required=False)
@json_option
@with_client
async def asks(client: Client, name: str | None, as_json: bool) -> None:
    """Show the open asks of one channel or of all yours, oldest first."""
    found = await _open_asks(client, name)
    if as_json:
        say_json([as_dict(each.ask, message=as_dict(each.message)) for each in found])
        return
    for each in {each.message.id: each for each in found}.values():
        say_message(each.message, each.place)
    if not found:
        hint("No ask is open for you to answer.")


@click.command(cls=TakesText)
@click.argument("ask_id", metavar="[ASK]", required=False)
@click.argument("given", metavar="[ANSWER]...", nargs=-1)
@click.option("--channel", "name", metavar="CHANNEL", help="Look in this channel alone.")
@as_option
def answer(ask_id: str | None, given: tuple[str, ...], name: str | None, agent: str | None) -> None:
    """Answer an ask: one ANSWER for each question, or else at a prompt.

    An ANSWER is an option's number or label, or free text. Commas separate several options, and
    '' skips. ASK is its id, or at least six characters from the id's beginning or end; leave it
    out when only one is open.
    """
    if ask_id and not _PART_OF_AN_ID.fullmatch(ask_id.strip()):
        given = (ask_id, *given)
        ask_id = None
    chosen = _find(ask_id, name, agent)
    if not given:
        # Between two event loops, since one would keep Ctrl-C from interrupting the prompt.
        say_message(chosen.message, chosen.place)
        given = tuple(
            click.prompt(inert(each.question), default="", show_default=False, prompt_suffix=" ")
            for each in chosen.ask.questions
        )
        if not any(map(str.strip, given)):
            click.confirm("Skip every question, and so close the ask?", abort=True)
    _respond(chosen.ask, given, agent)
    answers = "; ".join(map(_described, chosen.ask.questions, given))
    say(f"Answered @{author_name(chosen.message)} in {chosen.place}: {answers}")


@with_client
async def _find(client: Client, ask_id: str | None, name: str | None, agent: str | None) -> _Open:
    async with acting_as(client, agent) as reader:
        found = await _open_asks(reader, name)
    typed = (ask_id or "").strip().lower()
    # The heading of an ask shows its message's id too.
    found = [
        each
        for each in found
        if each.ask.ask_id.startswith(typed)
        or each.ask.ask_id.endswith(typed)
        or each.message.id == typed
    ]
    if not found:
        which = f"ask {ask_id!r}" if ask_id else "ask"
        raise click.ClickException(f"No {which} is open for you to answer. See `compass asks`.")
    if len(found) > 1:
        raise click.ClickException(f"{len(found)} asks fit. Give one id from `compass asks`.")
    return found[0]


@with_client
async def _respond(
    client: Client, asked: comms_pb2.Ask, given: tuple[str, ...], agent: str | None
) -> None:
    answers = [*map(_parts, asked.questions, given), *given[len(asked.questions) :]]
    async with acting_as(client, agent) as author:
        await author.answer(asked, *answers)


def _parts(asked: comms_pb2.AskQuestion, typed: str) -> list[str]:
    """Commas separate options, but belong to free text."""
    known = {fold(name) for each in asked.options for name in (each.id, each.label)}
    parts = [part.strip() for part in typed.split(",")]
    is_list = fold(typed) not in known and all(fold(p) in known for p in parts)
    if asked.options and not is_list and all(map(str.isdecimal, parts)) and set(parts) - known:
        raise click.ClickException(
            f"{typed!r} is not among the {len(asked.options)} options, and an ask is answered only "
            "once. Give an option's number or label, or put free text in words."
        )
    return parts if is_list else [typed]


def _described(asked: comms_pb2.AskQuestion, typed: str) -> str:
    labels = {fold(each.id): each.label for each in asked.options}
    labels |= {fold(each.label): each.label for each in asked.options}
    parts = (part.strip() for part in _parts(asked, typed))
    described = [labels.get(fold(part), f"{part!r} as free text") for part in parts if part]
    return ", ".join(described) or "skipped"


async def _open_asks(client: Client, name: str | None) -> list[_Open]:
    labels = MessageLabels(client)
    return [
        _Open(asked, message, await labels.of(message))
        for message in await client.list_asks(await find_channel(client, name) if name else "")
        for asked in asks_of(message)
        if not asked.answered
    ]
