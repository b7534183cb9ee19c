"""The pages about messages."""

from compass_web.console.pages.conversation import channel, files, messages, posting, thread, trace

ROUTES = [
    *channel.ROUTES,
    *thread.ROUTES,
    *posting.ROUTES,
    *messages.ROUTES,
    *files.ROUTES,
    *trace.ROUTES,
]
