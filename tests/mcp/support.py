"""The official MCP client over either transport, and web nodes for it to call."""

import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from compass_cli.stack.ports import HOST, free_port
from tests.support.fleet import Service


def web_node(api_address, folder, servers, **env):
    """Not started. Like one in production, it is given no key and no store."""
    env = {**os.environ, "COMPASS_URL": api_address, "COMPASS_LOG_LEVEL": "DEBUG", **env}
    node = Service("web", env, folder, servers.reaper, web_port=free_port())
    node.url = f"http://{HOST}:{node.web_port}/mcp"
    return node


class Assistant:
    """Each tool is a method that takes its arguments and returns its result."""

    def __init__(self, client):
        self.client = client

    async def _call(self, tool, arguments, is_error):
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error == is_error, content.text
        assert len(content.text.splitlines()) == 1
        assert json.loads(content.text) == result.structured_content
        return result.structured_content

    def __getattr__(self, tool):
        return lambda **arguments: self._call(tool, arguments, is_error=False)

    async def refused(self, tool, /, **arguments):
        return await self._call(tool, arguments, is_error=True)


@asynccontextmanager
async def over_http(url, key, mode="auto", verify=True):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=verify) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield Assistant(client)


@asynccontextmanager
async def over_stdio(api_address, key, log_file, *options):
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "compass_cli", *options, "mcp"],
        env={"COMPASS_URL": api_address, "COMPASS_KEY": key},
    )
    with log_file.open("a") as log:
        async with mcp.Client(mcp.stdio_client(command, errlog=log)) as client:
            yield Assistant(client)


def texts(result):
    return [message["text"] for message in result["messages"]]


def ids(result):
    return [message["id"] for message in result["messages"]]
