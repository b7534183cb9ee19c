"""Clients behind a proxy that cuts a gRPC call once it has been silent for some seconds."""

import asyncio
import json
import os
from contextlib import aclosing, asynccontextmanager

import pytest

from compass_cli.stack.ports import HOST, free_port
from compass_client import Client, Listener, Runner, text_of
from tests.mcp.support import over_http
from tests.sdk.support import Script, soon, texts
from tests.support.command import COMPASS
from tests.support.waiting import eventually


class Nginx:
    def __init__(self, site, upstream, seconds):
        port = free_port()
        self.address = f"{HOST}:{port}"
        self._calls = site.folder / "calls.log"
        site.nginx(
            port,
            f"""
            access_log {self._calls};
            server {{
                listen {self.address} http2;
                location / {{ grpc_pass {upstream}; grpc_read_timeout {seconds}s; }}
            }}
            """,
        )

    def ended(self, method):
        """How many calls of it are over."""
        return self._calls.read_text().count(f"/{method} ")

    async def cuts(self, method, count):
        goal = self.ended(method) + count
        await eventually(lambda: self.ended(method) >= goal, 20)


@asynccontextmanager
async def compass(address, key, *arguments):
    env = {**os.environ, "COMPASS_URL": address, "COMPASS_KEY": key}
    process = await asyncio.create_subprocess_exec(
        *COMPASS, *arguments, env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def next_post(events):
    async for event in events:
        assert event.kind not in ("ready", "resync_required", "heartbeat")
        if event.kind == "message_posted":
            return text_of(event.frame.message_posted.message)
    pytest.fail("The events ended.")


async def test_idle_events_are_not_cut_and_a_long_wait_lasts(site, world):
    nginx, scout = Nginx(site, world.address, 6), world.agent("scout")
    (web,) = site.start("web", COMPASS_URL=nginx.address)
    async with (
        Client(world.address, world.admin.key) as admin,
        Client(nginx.address, scout.key, retry_for=0) as client,
        over_http(f"http://{HOST}:{web.web_port}/mcp", scout.key) as assistant,
        aclosing(client.events()) as events,
    ):
        assert (await anext(events)).kind == "ready"
        posted = asyncio.create_task(next_post(events))
        fetched = asyncio.create_task(client.fetch(wait=50))
        waited = asyncio.create_task(assistant.wait_for_messages(waitSeconds=50))
        await eventually(lambda: nginx.ended("Fetch") >= 4 or fetched.done() or posted.done(), 30)

        await admin.post("scout", "hello")

        assert await soon(posted) == "hello"
        assert texts((await soon(fetched)).deliveries) == ["hello"]
        assert [each["text"] for each in (await soon(waited))["messages"]] == ["hello"]
        assert nginx.ended("SubscribeComms") == 0


async def test_a_wait_that_is_cut_ends_when_it_was_meant_to(site, world):
    nginx = Nginx(site, world.address, 2)
    async with Client(nginx.address, world.agent("scout").key, retry_for=0) as client:
        assert not (await soon(client.fetch(wait=3))).deliveries
    await eventually(lambda: nginx.ended("Fetch") == 2)


async def test_events_that_are_cut_anyway_resume_with_nothing_missed(site, world):
    nginx = Nginx(site, world.address, 1)
    async with (
        Client(world.address, world.admin.key) as admin,
        Client(nginx.address, world.admin.key) as client,
        aclosing(client.events()) as events,
        compass(nginx.address, world.admin.key, "watch", "--json") as watch,
    ):
        channel = await admin.create_channel("news")
        assert json.loads(await soon(watch.stdout.readline()))["kind"] == "ready"
        assert (await anext(events)).kind == "ready"

        for text in "one", "two":
            # Nobody reads `events` meanwhile, so the post falls between two of its streams.
            await nginx.cuts("SubscribeComms", 3)
            await admin.post(channel, text)

            assert await soon(next_post(events)) == text
            while "message_posted" not in (line := (await soon(watch.stdout.readline())).decode()):
                assert line, "watch has exited"
            assert f'"{text}"' in line


async def test_a_runner_and_a_listener_that_are_cut_anyway_resume(site, world):
    nginx, script = Nginx(site, world.address, 1), Script()
    scout, reader = world.agent("scout"), world.agent("reader")
    async with (
        Client(world.address, world.admin.key) as admin,
        Client(nginx.address, world.admin.key) as client,
        Runner(client) as runner,
        Listener(client) as listener,
    ):
        channel = await admin.create_channel("news", members=["scout", "reader"])
        await admin.update_members(channel, subscribe=["scout", "reader"])
        await runner.add(script, scout.key)
        await listener.add(reader.key)

        for text in "one", "two":
            await nginx.cuts("Listen", 2)
            await admin.post(channel, text)

            assert await script.handle() == [text]
            batch = await soon(anext(aiter(listener)))
            assert texts(batch.deliveries) == [text]
            listener.ack(batch)
