"""The MCP server under the official TypeScript SDK."""

import json
from pathlib import Path

import pytest

from compass_web.tools import TOOLS
from tests.clients.conftest import COMPASS
from tests.clients.programs import MODULES
from tests.mcp.conftest import web

__all__ = ["web"]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_it_lists_calls_and_cancels(transport, request, computer, coder, send):
    message = send("ping")
    where = COMPASS if transport == "stdio" else request.getfixturevalue("web").url
    script = Path(__file__).with_name("drive_mcp.mjs")
    env = {"COMPASS_URL": coder.world.address, "COMPASS_KEY": coder.key}

    found = json.loads(computer.run("node", script, MODULES, transport, where, **env))

    assert found["tools"] == list(TOOLS)
    assert (found["mail"]["id"], found["mail"]["text"]) == (message.id, "ping")
    assert "timed out" in found["cancelled"]
    assert found["refusal"]["error"] == "NOT_FOUND"
    reply, _ = coder.owner.ListMessages(channel_id=coder.home_channel_id).messages
    assert (reply.blocks[0].text, reply.reply_to_message_id) == ("pong", message.id)
