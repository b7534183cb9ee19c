"""`compass run`."""

import asyncio
import os
import shutil
import signal
from contextlib import AsyncExitStack
from typing import Any

import click

from compass.v1 import identity_pb2
from compass_cli.commands.run.program import CannotStart, ProgramFailed
from compass_cli.commands.run.program_turns import ProgramTurns
from compass_cli.common.output import hint, inert
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import Span
from compass_client import Agent, Client, Runner

_MAX_MESSAGES = 100
_ASK_SECONDS = 600
_WEEK_SECONDS = 7 * 24 * 3_600


def _runnable(_ctx: click.Context, _param: click.Parameter, words: tuple[str, ...]) -> list[str]:
    name = words[0]
    if shutil.which(name):
        return list(words)
    if os.path.isfile(name):
        path = name if os.sep in name else f"./{name}"
        cure = f"Write {path}" if os.access(name, os.X_OK) else f"Run `chmod +x` on {path}"
        cure += ", or put its interpreter before it."
    elif len(name.split()) > 1:
        cure = "No shell reads it, so leave out the quotes, or put `sh -c` before it."
    else:
        cure = "Check its spelling, and PATH."
    raise click.ClickException(inert(f"There is no program {name!r} to run. {cure}"))


# Options after the command's name are the command's own, even with no `--`.
@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True, callback=_runnable)
@as_option
@click.option("--reply", is_flag=True, help="Post what it prints, where the mail came from.")
@click.option("--json", "as_json", is_flag=True, help="Give it JSON, not text for a model.")
@click.option("--acp", is_flag=True, help="Keep one session of it, by the Agent Client Protocol.")
@click.option("--interrupt", is_flag=True, help="With --acp: a steer cancels the running prompt.")
@click.option(
    "--ask-timeout",
    type=Span(1, _WEEK_SECONDS),
    metavar="SPAN",
    help="With --acp: how long its owner has to give permission. By default 10m.",
)
@click.option(
    "--timeout",
    type=Span(1, _WEEK_SECONDS),
    metavar="SPAN",
    help="End a run that takes longer, and fail its turn.",
)
@click.option(
    "--max-messages",
    type=click.IntRange(1, _MAX_MESSAGES),
    metavar="N",
    help=f"The most in one turn. By default {_MAX_MESSAGES}, or 1 with --reply.",
)
@click.option(
    "--max-jobs",
    type=click.IntRange(1, _MAX_MESSAGES),
    default=1,
    metavar="N",
    help="The most jobs of a queue in one turn. By default 1.",
)
@with_client
async def run(
    client: Client,
    command: list[str],
    agent: str | None,
    reply: bool,
    as_json: bool,
    acp: bool,
    interrupt: bool,
    ask_timeout: float | None,
    timeout: float | None,
    max_messages: int | None,
    max_jobs: int,
) -> None:
    """Run COMMAND once for each turn, with the agent's mail on its standard input.

    Exit status 0 acks the mail. After any other it comes again, and is parked in the end.
    With --acp it runs once, and is prompted for each turn.
    This takes the agent's place: any other reader of that agent is displaced.
    """
    _stop_on_hangup()
    if not acp and (interrupt or ask_timeout):
        raise click.UsageError("--interrupt and --ask-timeout go with --acp.")
    if (acp and as_json) or (interrupt and reply):
        pair = "--json and --acp" if as_json else "--interrupt and --reply"
        raise click.UsageError(f"{pair} do not go together. Leave one out.")
    async with acting_as(client, agent) as reader, AsyncExitStack() as stack:
        _check_able(identity := await reader.whoami(), reply)
        if acp:
            from compass_cli.commands.run.acp.turns import AcpTurns

            turns: ProgramTurns
            turns = session = AcpTurns(
                command,
                reply=reply,
                timeout=timeout,
                interrupt=interrupt,
                ask_seconds=ask_timeout or _ASK_SECONDS,
            )
            try:
                await stack.enter_async_context(session.serving(reader, identity.workspace_slug))
            except CannotStart as error:
                raise click.ClickException(inert(turns.why_not_started(error))) from None
            except ProgramFailed as failure:
                cure = "Check that it speaks ACP with those arguments, and is signed in."
                raise click.ClickException(inert(f"The command {failure}. {cure}")) from None
        else:
            turns = ProgramTurns(command, reply=reply, as_json=as_json, timeout=timeout)
        async with Runner(reader) as runner:
            # Mail that starts no turn needs room to come along.
            one_by_one = reply and not identity.account.agent.mentions_only
            most = max_messages or (1 if one_by_one else _MAX_MESSAGES)
            attached = await runner.add(turns.handle, max_messages=most, max_jobs=max_jobs)
            hint(f"Running {command[0]} as @{attached.handle}. Press Ctrl-C to stop.")
            await _until_stopped(attached, turns)


def _stop_on_hangup() -> None:
    """The program has a session of its own, so it would outlive a closed terminal."""
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGHUP, signal.raise_signal, signal.SIGTERM
        )


def _check_able(identity: identity_pb2.GetCurrentIdentityResponse, reply: bool) -> None:
    if not identity.account.HasField("agent"):
        raise click.ClickException(
            "Only agents get mail, and this key is not an agent's. "
            "Add --as AGENT, or set COMPASS_KEY to an agent's key."
        )
    here = next(
        (each for each in identity.workspaces if each.slug == identity.workspace_slug), None
    )
    if reply and here and here.level == identity_pb2.GRANT_LEVEL_READ:
        name = identity.account.handle
        raise click.ClickException(
            f"@{name} may only read, so it cannot reply. "
            f"Leave out --reply, or have an admin run `compass grant OWNER/{name} write`."
        )


async def _until_stopped(agent: Agent, turns: ProgramTurns) -> None:
    let_go = asyncio.ensure_future(agent.wait())
    try:
        endings: list[asyncio.Future[Any]] = [let_go, turns.cannot_start]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if turns.cannot_start.done():
            raise click.ClickException(inert(turns.cannot_start.result()))
        await let_go
    finally:
        let_go.cancel()
