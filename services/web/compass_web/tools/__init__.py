"""The MCP tools, by subject."""

from compass_web.tools import agents, asks, attachments, channels, messages, schedules, tasks

TOOLS = {
    each.name: each
    for subject in (agents, tasks, channels, messages, attachments, schedules, asks)
    for each in subject.TOOLS
}
