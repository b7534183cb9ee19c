"""The pages about agents."""

from compass_web.console.pages.agents import fleet, home, keys, listings, workspace

ROUTES = [*workspace.ROUTES, *home.ROUTES, *listings.ROUTES, *keys.ROUTES, *fleet.ROUTES]
