"""Makes it safe to repeat the request for a task or a comment."""

import hashlib

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists
from compass_core.rules.names import check_label, quoted

_SQL = load_queries(__file__)


def made_before(
    conn: Connection,
    caller: Caller,
    request: pb.CreateTaskRequest | pb.AddTaskCommentRequest,
    new_id: str,
) -> str | None:
    """The id of what this request made the first time. With None, it must now make `new_id`."""
    if not request.client_request_id:
        return None
    check_label(request.client_request_id, "client_request_id")
    key = {"author_id": caller.id, "client_request_id": request.client_request_id}
    content = request.DESCRIPTOR.name.encode() + request.SerializeToString(deterministic=True)
    request_hash = hashlib.sha256(content).digest()
    if _SQL["RecordRequest"].run(conn, **key, request_hash=request_hash, made_id=new_id):
        return None
    first = _SQL["FirstRequest"].one(conn, **key)
    if first.request_hash != request_hash:
        raise AlreadyExists(
            f"The client_request_id {quoted(request.client_request_id)} was already used for "
            "another task or comment. Give each its own."
        )
    return str(first.made_id)
