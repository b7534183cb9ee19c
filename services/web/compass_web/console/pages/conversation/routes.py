"""The pages about messages."""

from compass_web.console.pages.conversation import files, messages, posting, thread, trace

ROUTES = [*thread.ROUTES, *posting.ROUTES, *messages.ROUTES, *files.ROUTES, *trace.ROUTES]
