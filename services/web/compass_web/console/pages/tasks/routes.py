"""The pages about tasks."""

from compass_web.console.pages.tasks import one, views

# The views first, since their names would pass for the number of a task.
ROUTES = [*views.ROUTES, *one.ROUTES]
