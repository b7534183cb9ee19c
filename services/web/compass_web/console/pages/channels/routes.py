"""The pages about channels."""

from compass_web.console.pages.channels import members, one

ROUTES = [*one.ROUTES, *members.ROUTES]
