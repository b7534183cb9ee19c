"""The MCP tools, by subject."""

from compass_web.tools import agents, asks, channels, messages, tasks

TOOLS = {
    each.name: each
    for subject in (agents, tasks, channels, messages, asks)
    for each in subject.TOOLS
}
