"""`compass request`."""

import re

import click

from compass.names import has_sign
from compass.v1.comms_pb2 import Message
from compass_cli.common.attachments import attachment_options, text_beside_attachments
from compass_cli.common.message_labels import contents
from compass_cli.common.names import bare_handle
from compass_cli.common.output import inert, json_option, say, say_json
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import LONG_SPAN
from compass_cli.common.typed_text import TakesText
from compass_client import Client, NotFound, text_of


@click.command(cls=TakesText)
@click.argument("recipient", metavar="AGENT")
@click.argument("text", nargs=-1, callback=text_beside_attachments)
@click.option("--timeout", type=LONG_SPAN, default=60, metavar="SPAN", help="By default 60s.")
@click.option("--key", default="", help="With the same one, wait for the first request again.")
@attachment_options
@as_option
@json_option
@with_client
async def request(
    client: Client,
    recipient: str,
    text: str,
    timeout: float,
    key: str,
    data: object,
    files: tuple[str, ...],
    agent: str | None,
    as_json: bool,
) -> None:
    """Send TEXT, or standard input, to an agent or to '#QUEUE', and print the answer.

    It exits with status 1 if the request fails or expires.
    """
    is_queue = has_sign(recipient)
    recipient = recipient if is_queue else f"@{bare_handle(recipient)}"
    async with acting_as(client, agent) as requester:
        try:
            result = await requester.request(
                recipient, text or (), timeout=timeout, key=key, data=data, files=files
            )
        except NotFound as error:
            raise NotFound(f"{error} A queue is asked as '#NAME', in quotes.") from None
    answer = result.message or Message()
    if as_json:
        say_json({"state": result.state, **contents(answer), "text": result.text})
    if result.state == "failed":
        raise click.ClickException(inert(f"The request failed: {result.text}"))
    if result.state == "expired":
        cause = f"Its last turn failed: {result.text}" if result.text else ""
        cure = (
            "`compass queues` shows its workers."
            if is_queue
            else "`compass roster` shows if it is running, and `compass paused` if it is held."
        )
        cause = cause or cure
        raise click.ClickException(inert(f"{recipient} did not answer in time. {cause}"))
    if not as_json:
        for line in re.split(r"\r?\n", text_of(answer, attachments=True)):
            say(line)
