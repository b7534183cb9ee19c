"""The MCP tools, by subject."""

from compass_web.tools import (
    agents,
    asks,
    attachments,
    channels,
    mail,
    messages,
    requests,
    schedules,
    tasks,
)

TOOLS = {
    each.name: each
    for subject in (agents, tasks, channels, messages, mail, attachments, requests, schedules, asks)
    for each in subject.TOOLS
}
