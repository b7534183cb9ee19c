"""How much work a queue holds."""

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)

_MOST_COUNTED = 1_000_000


def get_queue(conn: Connection, caller: Caller, channel_id: str) -> pb.GetQueueResponse:
    channel = channel_access.require_participation(conn, caller, channel_id)
    row = _SQL["QueueCounts"].first(conn, channel_id=channel.id, most=_MOST_COUNTED)
    if row is None:
        raise InvalidArgument("That channel is no queue. A channel is made one when it is created.")
    return pb.GetQueueResponse(**row._asdict())
