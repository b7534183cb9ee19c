from compass_web.console.pages.people import invites, members

ROUTES = [*members.ROUTES, *invites.ROUTES]
