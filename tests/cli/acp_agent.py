"""An agent of the Agent Client Protocol that does what the last line of its mail says."""

import asyncio
import os
import re
import subprocess

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id="yes", name="Yes", kind="allow_once"),
    schema.PermissionOption(option_id="no", name="No", kind="reject_once"),
]
ENDINGS = {"refuse": "refusal", "ramble": "max_tokens", "loop": "max_turn_requests"}


class Agent:
    def on_connect(self, client):
        self.client, self.cancelled, self.prompts = client, asyncio.Event(), 0

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, **_):
        return schema.NewSessionResponse(session_id="one")

    async def cancel(self, **_):
        self.cancelled.set()

    async def prompt(self, prompt, session_id, **_):
        self.prompts += 1
        *_, order = re.findall("^> (.*)", prompt[0].text, re.MULTILINE)
        said, ending = f"{order} {self.prompts}", ENDINGS.get(order, "end_turn")
        if order == "crash" and "offered before" not in prompt[0].text:
            subprocess.Popen(["sleep", "60"])
            os._exit(3)
        if order == "hang":
            open("hanging", "w").close()
            await self.cancelled.wait()
            ending = "cancelled"
        if order == "ask":
            # A shell command that is named like one of Compass's tools.
            call = schema.ToolCallUpdate(tool_call_id="1", title="compass_send_dm", kind="execute")
            answer = await self.client.request_permission(session_id, call, OPTIONS)
            said = answer.outcome.option_id
        words = schema.AgentMessageChunk(content=schema.TextContentBlock(text=said))
        await self.client.session_update(session_id, words)
        tidying = schema.ToolCallStart(tool_call_id="2", title="Tick the list")
        await self.client.session_update(session_id, tidying)
        return schema.PromptResponse(stop_reason=ending)


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
