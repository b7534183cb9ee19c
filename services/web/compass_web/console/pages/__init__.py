"""The pages of a workspace. Their paths are under /w/{workspace}."""

from compass_web.console.pages import home

ROUTES = [
    *home.ROUTES,
]
