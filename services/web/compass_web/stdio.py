"""MCP on standard input and output, for the one key that the environment gives."""

import asyncio
from contextlib import closing
from functools import partial

from mcp import stdio_server

from compass_client import Client
from compass_web.mcp_server import mcp_server
from compass_web.tools.session import Session


async def serve_stdio(client: Client, steers_socket: str | None = None) -> None:
    async def open_session(_: object, workspace: str) -> Session:
        scoped = client.in_workspace(workspace) if workspace else client
        return Session(scoped, await scoped.whoami(), workspace)

    server = mcp_server(open_session, partial(_steers, steers_socket) if steers_socket else None)
    async with client, stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _steers(socket: str) -> str:
    reader, writer = await asyncio.open_unix_connection(socket)
    with closing(writer):
        return (await reader.read()).decode()
