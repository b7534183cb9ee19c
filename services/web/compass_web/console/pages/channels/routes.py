"""The pages about channels, and about what is posted later or told elsewhere."""

from compass_web.console.pages.channels import (
    access,
    create,
    dms,
    listing,
    members,
    notifications,
    schedules,
    settings,
    typed_names,
)

ROUTES = [
    *create.ROUTES,
    *listing.ROUTES,
    *settings.ROUTES,
    *members.ROUTES,
    *access.ROUTES,
    *dms.ROUTES,
    *typed_names.ROUTES,
    *schedules.ROUTES,
    *notifications.ROUTES,
]
