"""The pages of a workspace. Their paths are under /w/{workspace}."""

from compass_web.console.pages.agents import routes as agents
from compass_web.console.pages.channels import routes as channels
from compass_web.console.pages.conversation import routes as conversation
from compass_web.console.pages.people import routes as people
from compass_web.console.pages.tasks import routes as tasks

# Channels before conversation, which would take the `new` of /channels/new for an id.
ROUTES = [*agents.ROUTES, *channels.ROUTES, *conversation.ROUTES, *people.ROUTES, *tasks.ROUTES]
