"""The MCP tools, by subject."""

from compass_web.tools import agents, asks, attachments, channels, messages, tasks

TOOLS = {
    each.name: each
    for subject in (agents, tasks, channels, messages, attachments, asks)
    for each in subject.TOOLS
}
