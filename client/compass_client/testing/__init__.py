"""Testing a handler: for one turn with no server, or on a throwaway fleet."""

from compass_client.testing._fleet import Fleet
from compass_client.testing._records import Mail, Played, Sent
from compass_client.testing._turn import play, play_async

__all__ = ["Fleet", "Mail", "Played", "Sent", "play", "play_async"]
