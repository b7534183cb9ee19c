"""The pages of a workspace. Their paths are under /w/{workspace}."""

from compass_web.console.pages import (
    agent_keys,
    agent_workspace,
    agents,
    channels,
    fleet,
    home,
    messages,
    task,
    tasks,
)

ROUTES = [
    *agent_workspace.ROUTES,
    *channels.ROUTES,
    *messages.ROUTES,
    *home.ROUTES,
    *agents.ROUTES,
    *agent_keys.ROUTES,
    *tasks.ROUTES,
    # After the views, whose names would pass for the number of a task.
    *task.ROUTES,
    *fleet.ROUTES,
]
