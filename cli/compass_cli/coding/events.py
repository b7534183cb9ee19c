"""One call of `compass hook`: what the harness sent, and what it is answered."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import BinaryIO, NamedTuple, NoReturn, TextIO

import grpc

from compass_cli.coding import connection as connections
from compass_cli.coding.calls import PATIENCE_SECONDS, Calls, TurnCancelled
from compass_cli.coding.exchange import NUDGE, Exchange
from compass_cli.coding.session import forget_old_sessions, held
from compass_cli.coding.windows import note_typing

_TOOL_EVENTS = ("PostToolBatch", "PostToolUse")
_STEPS: dict[str, Callable[[Exchange], None]] = {
    "SessionStart": Exchange.session_starts,
    "PostToolBatch": Exchange.tools_were_used,
    "PostToolUse": Exchange.one_tool_was_used,
    "Stop": Exchange.turn_ends,
    "StopFailure": Exchange.turn_fails,
}
_SILENCE_SECONDS = 30


class Event(NamedTuple):
    """All that is kept of a hook's input, which also has the arguments and results of tools."""

    name: str
    session_id: str
    is_from_child: bool
    is_compaction: bool
    # Only searched for mail. It is neither stored nor sent.
    prompt: str
    folder: str
    is_from_codex: bool


class Streams(NamedTuple):
    """Those of the hook's process."""

    stdin: BinaryIO
    stdout: BinaryIO
    stderr: TextIO


def read_event(stdin: BinaryIO | None = None) -> Event:
    try:
        match json.loads((stdin or sys.stdin.buffer).read().decode("utf-8-sig", errors="replace")):
            case {"hook_event_name": str(name), "session_id": str(session_id)} as sent:
                is_compaction = sent.get("source") == "compact"
                prompt = str(sent.get("prompt", ""))
                about = bool(sent.get("agent_id")), is_compaction, prompt, str(sent.get("cwd", ""))
                return Event(name, session_id, *about, "turn_id" in sent)
    except ValueError:
        pass
    raise ValueError("The input must be a JSON object with hook_event_name and session_id.")


def answer(
    folder: str | None, workspace: str | None = None, streams: Streams | None = None
) -> bool:
    """Whether it answered a tool's hook. It never fails: a harness would tell its model."""
    stdin, stdout, stderr = streams or Streams(sys.stdin.buffer, sys.stdout.buffer, sys.stderr)
    try:
        _answer(event := read_event(stdin), connections.find(folder, workspace), stdout)
    except Exception as error:
        complain(error, stderr)
        return False
    return event.name in _TOOL_EVENTS


def answer_and_exit(arguments: list[str]) -> NoReturn:
    """Without click, and without the interpreter's slow teardown."""
    match [part for each in arguments for part in _split_option(each)]:
        case []:
            answer(None)
        case ["--connection", folder]:
            if answer(folder):
                _leave_standby(os.path.abspath(folder))
        case _:
            # A usage error's usual status, 2, would make the harness block its agent.
            complain(ValueError("The only option is --connection. See `compass hook --help`."))
    os._exit(0)


def _leave_standby(folder: str) -> None:
    """More tools will follow. Without a standby their hooks are only slower."""
    import subprocess

    command = [sys.executable, "-P", "-m", "compass_cli.coding.standby", folder]
    nowhere = subprocess.DEVNULL
    with suppress(OSError):
        subprocess.Popen(
            command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )


def complain(error: Exception, stderr: TextIO | None = None) -> None:
    print(f"Compass handed over no mail: {describe(error)}", file=stderr or sys.stderr, flush=True)


def describe(error: Exception) -> str:
    if not isinstance(error, grpc.RpcError):
        return " ".join(str(error).split())
    if is_outage(error):
        return "Compass is not answering. Check that it runs, with `compass doctor`."
    return " ".join((error.details() or error.code().name).split())


def is_outage(error: grpc.RpcError) -> bool:
    # Imported late, since a hook that meets no error need not load the SDK.
    from compass_client._errors import got_no_answer

    return got_no_answer(error)


def _split_option(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith("--") else [argument]


def _answer(event: Event, connection: connections.Connection, stdout: BinaryIO) -> None:
    step: Callable[[Exchange], None] | None
    if event.is_from_child:
        step = Exchange.child_is_working if event.name in _TOOL_EVENTS else None
    elif event.name == "UserPromptSubmit":
        step = partial(Exchange.turn_begins, prompt=event.prompt)
    else:
        # Compaction restarts the session in name only, and often in the middle of a turn.
        step = None if event.is_compaction else _STEPS.get(event.name)
    if step is None:
        return
    if event.name == "SessionStart":
        forget_old_sessions(connection)
    # Of tools that end together, one call is enough.
    patience = 0 if event.name in _TOOL_EVENTS else PATIENCE_SECONDS
    try:
        with (
            held(connection, event.session_id, patience) as session,
            closing(Calls(connection)) as calls,
        ):
            session.state.is_nudged = session.state.was_just_opened = False
            if event.is_from_codex and event.name == "UserPromptSubmit" and event.prompt != NUDGE:
                note_typing(connection, event.session_id, event.folder)
            exchange = Exchange(calls, session, partial(_say, event, stdout))
            try:
                step(exchange)
            except TurnCancelled as cancelled:
                exchange.turn_was_cancelled(str(cancelled))
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                    session.state.silent_until = time.time() + _SILENCE_SECONDS
                raise
            if event.name not in _TOOL_EVENTS:
                session.state.silent_until = 0
    except BlockingIOError:
        if patience:
            raise


def _say(event: Event, stdout: BinaryIO, text: str) -> None:
    output: dict[str, object]
    if event.name == "Stop":
        output = {"decision": "block", "reason": text}
    else:
        output = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
    stdout.write(json.dumps(output, ensure_ascii=False).encode() + b"\n")
    stdout.flush()
