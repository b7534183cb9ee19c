"""The pages about messages."""

from compass_web.console.pages.conversation import messages, thread

ROUTES = [*thread.ROUTES, *messages.ROUTES]
