"""What the servicers of one API process share."""

from dataclasses import dataclass

from compass_api.batching.crowds import Crowd
from compass_api.edge.activity import ActivityLog
from compass_api.edge.keys import Authenticator
from compass_api.edge.post_rate import PostRate
from compass_api.edge.streams import OpenStreams
from compass_api.posting.fanout_costs import FanoutCosts
from compass_api.posting.route_requests import RouteRequests
from compass_core.db.database import AsyncDatabase
from compass_core.settings import Settings


@dataclass(frozen=True, slots=True)
class Node:
    settings: Settings
    database: AsyncDatabase
    authenticator: Authenticator
    streams: OpenStreams
    post_rate: PostRate
    activity: ActivityLog
    route_requests: RouteRequests
    fanout_costs: FanoutCosts
    fetches: Crowd
