"""What the servicers of one API process share."""

from dataclasses import dataclass

from compass_api.activity import ActivityLog
from compass_api.batch_windows import BatchWindows
from compass_api.crowds import Crowd
from compass_api.keys import Authenticator
from compass_api.post_rate import PostRate
from compass_api.route_requests import RouteRequests
from compass_api.streams import Streams
from compass_core.db.database import AsyncDatabase
from compass_core.settings import Settings


@dataclass(frozen=True, slots=True)
class Node:
    settings: Settings
    database: AsyncDatabase
    authenticator: Authenticator
    streams: Streams
    post_rate: PostRate
    activity: ActivityLog
    route_requests: RouteRequests
    batch_windows: BatchWindows
    fetches: Crowd
