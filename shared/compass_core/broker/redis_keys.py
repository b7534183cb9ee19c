"""Every name that Compass uses in Redis. Nothing stored under them is of lasting value."""

from dataclasses import dataclass

ROUTE_QUEUE = "route"
REPLAY_QUEUE = "replay"


@dataclass(frozen=True, slots=True)
class RedisKeys:
    # Pub/sub ignores the database number, so only this keeps two deployments apart.
    prefix: str

    @property
    def queues(self) -> str:
        """What Celery puts before the name of each queue."""
        return f"{self.prefix}:queue:"

    @property
    def never_set(self) -> str:
        """Deleting it is a write that changes nothing."""
        return f"{self.prefix}:never-set"

    def route_requested(self, workspace_id: str, channel_id: str) -> str:
        """Exists while a route task for the channel is queued."""
        return f"{self.prefix}:route-requested:{workspace_id}:{channel_id}"

    def last_taken(self, workspace_id: str, channel_id: str) -> str:
        """The id of the last post in the channel's latest batch."""
        return f"{self.prefix}:last-taken:{workspace_id}:{channel_id}"

    def window(self, workspace_id: str, channel_id: str) -> str:
        """Exists while the channel's batch window is open."""
        return f"{self.prefix}:window:{workspace_id}:{channel_id}"

    def cost(self, workspace_id: str, channel_id: str) -> str:
        """The milliseconds that a fan-out of the channel is reckoned to take."""
        return f"{self.prefix}:cost:{workspace_id}:{channel_id}"

    def post_tokens(self, key_id: str) -> str:
        return f"{self.prefix}:post-tokens:{key_id}"

    def workspace_topic(self, workspace_id: str) -> str:
        return f"{self.prefix}:workspace:{workspace_id}"

    def node_topic(self, node_id: str) -> str:
        return f"{self.prefix}:node:{node_id}"
