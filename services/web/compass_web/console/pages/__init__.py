"""The pages of a workspace. Their paths are under /w/{workspace}."""

from compass_web.console.pages import agent_keys, agents, fleet, home, task, tasks

ROUTES = [
    *home.ROUTES,
    *agents.ROUTES,
    *agent_keys.ROUTES,
    *tasks.ROUTES,
    *task.ROUTES,
    *fleet.ROUTES,
]
