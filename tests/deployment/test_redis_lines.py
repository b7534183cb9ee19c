"""Connections that are kept out of the pool must do for themselves what it would."""

import asyncio
from contextlib import closing

import pytest
import redis

from compass_cli.stack.ports import HOST
from compass_core.broker import redis_clients
from compass_core.broker.redis_lines import AsyncLine, Lines
from tests.deployment.drills import settings_at, start_redis


@pytest.fixture
def port(site):
    return start_redis(site)


@pytest.fixture
def server(port):
    with redis.Redis(HOST, port) as server:
        yield server


@pytest.fixture
def lines(port):
    client = redis_clients.blocking_client(settings_at(f"redis://{HOST}:{port}"))
    with closing(Lines(client)) as lines:
        yield lines


@pytest.fixture
async def line(port):
    line = AsyncLine(redis_clients.asyncio_client(settings_at(f"redis://{HOST}:{port}")))
    yield line
    await line.close()


async def test_the_first_command_after_an_idle_connection_was_cut_runs_once(server, lines, line):
    assert (lines.send(("INCR", "n")), await line.send("INCR", "n")) == ([1], 2)

    assert server.client_kill_filter(_type="normal", skipme=True) == 2

    assert (lines.send(("INCR", "n")), await line.send("INCR", "n")) == ([3], 4)


def test_a_refused_command_leaves_no_answer_for_the_next_caller(lines):
    with pytest.raises(redis.ResponseError):
        lines.send(("INCR",), ("ECHO", "left over"))

    assert lines.send(("ECHO", "mine")) == [b"mine"]


async def test_nor_does_one_that_was_given_up_on(server, line):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.05):
            await line.send("BLPOP", "list", 0)
    server.lpush("list", "left over")

    assert await line.send("ECHO", "mine") == b"mine"
