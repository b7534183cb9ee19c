"""Servers and programs that last as long as one system does."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Mapping
from contextlib import AsyncExitStack
from typing import Any

from bench.stage import Stage
from compass_cli.stack.child import Child, start_together, stop_together
from compass_cli.stack.ports import is_listening
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_cli.stack.redis import Redis


class _Program(Child):
    port: int | None = None

    def is_ready(self) -> bool:
        return self.port is None or is_listening(self.port)


def start_program(
    stack: AsyncExitStack,
    stage: Stage,
    argv: list[str],
    env: Mapping[str, str] = {},
    port: int | None = None,
) -> Child:
    program = _Program("program", argv, {**os.environ, **env}, stage.new_folder(), stage.reaper)
    program.port = port
    stack.callback(program.kill)
    program.start()
    return program


def start_module(
    stack: AsyncExitStack, stage: Stage, name: str, env: Mapping[str, str], port: int | None = None
) -> Child:
    return start_program(stack, stage, [sys.executable, "-m", name], env, port)


def start_stores(stack: AsyncExitStack, stage: Stage) -> dict[str, str]:
    """PostgreSQL and Redis, set up as those of `compass up` are."""
    folder = stage.new_folder()
    redis = Redis(folder / "redis", folder, stage.reaper)
    postgres = Postgres(folder / "postgres", new_passwords(), folder, stage.reaper)
    stack.callback(stop_together, [redis, postgres])
    start_together([redis, postgres])
    return {"DATABASE_URL": postgres.ensure_database("bench").owner, "REDIS_URL": redis.url}


def keep_running(stack: AsyncExitStack, reader: Coroutine[Any, Any, None]) -> None:
    """Until the system stops. A reader that fails says so at once, not as a timeout later."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            task.result()

    task = asyncio.create_task(reader)
    task.add_done_callback(report)
    stack.callback(task.cancel)
