"""The pages about agents."""

from compass_web.console.pages.agents import (
    controls,
    create,
    fleet,
    home,
    keys,
    listings,
    loops,
    mail,
    settings,
    usage,
    workspace,
)

# `/agents/new` must come before `/agents/{handle}`.
_PAGES = create, keys, listings, workspace, settings, controls, mail, loops, home, fleet, usage
ROUTES = [route for each in _PAGES for route in each.ROUTES]
