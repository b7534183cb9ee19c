"""`compass wait`."""

import os
import sys
import time
from contextlib import closing

import click
import grpc

from compass_cli.coding import connection as connections
from compass_cli.coding.calls import Calls
from compass_cli.coding.codex_daemon import threads_in
from compass_cli.coding.codex_waiter import CodexWaiter, leave_codex_waiter
from compass_cli.coding.events import complain, describe, is_outage, read_event
from compass_cli.coding.harnesses import HARNESSES, WAIT_SECONDS
from compass_cli.coding.hook import chosen_workspace, connection_option
from compass_cli.coding.under_run import is_under_run
from compass_cli.coding.waking import ClaudeCodeWaiter, poll
from compass_cli.common.briefing import brief
from compass_cli.common.times import Span

# What makes Claude Code wake its model, and show it standard error.
_WAKE_STATUS = 2
# As timeout(1) has it.
_TIMEOUT_STATUS = 124


@click.command()
@connection_option
@click.option(
    "--timeout",
    type=Span(0, 365 * 24 * 3_600),
    default=WAIT_SECONDS,
    metavar="SPAN",
    help="Give up after this long. The default is a day.",
)
@click.option(
    "--wake",
    type=click.Choice(list(HARNESSES)),
    help="Run as a hook of this coding agent, and wake it.",
)
@click.option("--codex-session", hidden=True)
def wait(folder: str | None, timeout: int, wake: str | None, codex_session: str | None) -> None:
    """Wait until an agent has mail, and print it without acking it.

    Exits 124 if none comes in time. The hooks that `compass connect` adds run it with --wake.
    """
    deadline = time.monotonic() + timeout
    if wake is None:
        _print_mail(connections.find(folder, chosen_workspace()), deadline)
        return
    if folder and is_under_run():
        return
    try:
        connection = connections.find(folder, chosen_workspace())
        if codex_session is not None:
            # One that could find no session must not displace another.
            if codex_session or threads_in(os.getcwd()) is not None:
                with closing(CodexWaiter(connection, codex_session, deadline)) as waiter:
                    waiter.run()
            return
        event = read_event()
        if event.is_from_child or event.is_compaction:
            return
        if wake == "codex":
            leave_codex_waiter(folder, connection, event.session_id, event.folder, timeout)
        elif (
            _can_be_woken()
            and ClaudeCodeWaiter(connection, event.session_id, deadline).until_mail()
        ):
            sys.exit(_WAKE_STATUS)
    except Exception as error:
        complain(error)


def _can_be_woken() -> bool:
    """Under `claude -p` or its SDK, this hook runs in the foreground and would block the run."""
    is_headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    return not is_headless and os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"


def _print_mail(connection: connections.Connection, deadline: float) -> None:
    has_answered = False
    with closing(Calls(connection)) as calls:
        while True:
            try:
                # The first look is prompt, so that a wrong address is not taken for an outage.
                if batch := poll(calls, deadline if has_answered else 0):
                    text = brief(calls.whoami(), batch.deliveries, remaining=batch.remaining).text
                    click.echo(text, nl=False)
                    return
                has_answered = True
            except grpc.RpcError as error:
                if not (has_answered and is_outage(error)):
                    raise click.ClickException(describe(error)) from None
                time.sleep(1)
            if time.monotonic() >= deadline:
                sys.exit(_TIMEOUT_STATUS)
