"""The turns of `compass run`: what the program is given, and what comes of its result."""

import asyncio
import errno
import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence

from compass import tracing
from compass_cli.coding.under_run import MARK
from compass_cli.commands.run.program import CannotStart, ProgramFailed, run_program
from compass_cli.commands.run.program_reply import patiently, post_reply
from compass_cli.common.briefing import brief
from compass_cli.common.message_labels import message_dict
from compass_cli.common.output import counted, hint
from compass_client import Client, CompassError, Delivery, Turn


class ProgramTurns:
    def __init__(
        self, command: Sequence[str], *, reply: bool, as_json: bool, timeout: float | None
    ) -> None:
        self._command = command
        self._reply = reply
        self._as_json = as_json
        self._timeout = timeout
        # Holds the reason, once the program could not be started at all.
        self.cannot_start: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def handle(self, turn: Turn) -> None:
        # The program may post as the agent.
        await turn.begin()
        try:
            for deliveries in _by_topic(turn.deliveries) if self._reply else [turn.deliveries]:
                await self._run(turn, deliveries)
        except CannotStart as error:
            self.cannot_start.set_result(self.why_not_started(error))
            # No message is to blame, and a turn that is cancelled spends no attempt.
            await asyncio.Event().wait()
        except ProgramFailed as failure:
            _report(turn, f"The command {failure}.")
            raise
        except (CompassError, OSError) as error:
            _report(turn, str(error))
            raise

    async def _run(self, turn: Turn, deliveries: Sequence[Delivery]) -> None:
        client = turn.agent.client
        if self._as_json:
            stdin = _json_input(turn, deliveries)
        else:
            # Asked each time, since a move changes who its managers are.
            reader = await patiently(client.whoami)
            stdin = brief(reader, deliveries, remaining=turn.remaining, budget=sys.maxsize).text
        own = own_variables(client, turn.agent.workspace)
        output = await run_program(
            self._command,
            stdin.encode(),
            os.environ | own | tracing.variables(tracing.continuing(deliveries[0].message)),
            timeout=self._timeout,
            capture=self._reply,
        )
        await post_reply(turn, deliveries, output)

    def why_not_started(self, error: CannotStart) -> str:
        cure = ""
        if error.errno in (errno.ENOEXEC, errno.ENOENT):
            cure = " A script needs a first line like `#!/bin/sh`, naming a program that exists."
        return f"Cannot start {self._command[0]}: {error.strerror}.{cure} The mail is kept."


def own_variables(client: Client, workspace: str) -> dict[str, str]:
    """With --as, the key that a program inherits would be the owner's."""
    return {"COMPASS_KEY": client._credentials.key, "COMPASS_WORKSPACE": workspace, **MARK}


def _by_topic(deliveries: Sequence[Delivery]) -> list[Sequence[Delivery]]:
    """One output for all would carry the words of a private channel into another.

    A request or a job has a run to itself, since it has an answer of its own.
    """
    topics: dict[str, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        is_alone = delivery.message.is_request or delivery.is_job
        topics[delivery.id if is_alone else delivery.message.topic_id].append(delivery)
    return list(topics.values())


def _json_input(turn: Turn, deliveries: Sequence[Delivery]) -> str:
    def described(delivery: Delivery) -> dict[str, object]:
        flags = {"steer": delivery.is_steer, "redelivered": delivery.redelivered}
        return message_dict(delivery.message, delivery.channel_name, delivery.topic_name) | flags

    document = {
        "agent": turn.agent.handle,
        "workspace": turn.agent.workspace,
        "messages": [described(each) for each in deliveries],
        "pins": [described(each) for each in turn.pins],
        "remaining": turn.remaining,
    }
    return json.dumps(document) + "\n"


def _report(turn: Turn, cause: str) -> None:
    first, *others = turn.deliveries
    if others:
        hint(f"{cause} Its {counted(len(turn.deliveries), 'message')} will come again, in halves.")
    else:
        hint(f"{cause} Message {first.id} will come again, unless it is parked (`compass parked`).")
