"""The access check that comes before everything else that is done with a channel."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.caller import Caller, Level
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import parse_id

_SQL = load_queries(__file__)


class SeenChannel(NamedTuple):
    """A channel that the caller sees."""

    id: str
    name: str
    purpose: str
    group_id: str | None
    anchor_id: str | None
    is_tree: bool
    owner_id: str | None
    mandatory: bool
    participates: bool
    is_queue: bool
    has_access_list: bool
    # These two are of the caller. It is the person behind the channel's anchor, owner or creator.
    only_reads: bool
    is_theirs: bool

    def is_kept_by(self, caller: Caller) -> bool:
        return caller.level is Level.ADMIN or (caller.is_person and self.is_theirs)


def no_such_channel() -> NotFound:
    """One text for a channel that is missing, hidden or closed to the caller."""
    return NotFound(
        "Channel not found, or you are not a participant. "
        "List your channels, or ask a participant to add you."
    )


def parse_channel_id(typed: str) -> str:
    if not typed:
        raise InvalidArgument("The request names no channel. Set channel_id.")
    return parse_id(typed)


def find(
    conn: Connection,
    caller: Caller,
    typed_id: str,
    *,
    lock: bool = False,
    even_unseen: bool = False,
) -> SeenChannel | None:
    """With `lock`, changes to the channel's members, policy and place wait for this transaction."""
    channel_id = parse_channel_id(typed_id)
    if lock:
        # A statement of its own, so that access is judged after the wait.
        _SQL["LockChannel"].run(conn, channel_id=channel_id)
    row = _SQL["SeenChannel"].first(
        conn, caller_id=caller.id, channel_id=channel_id, even_unseen=even_unseen
    )
    return SeenChannel(*row) if row else None


def require_sight(
    conn: Connection, caller: Caller, typed_id: str, *, lock: bool = False
) -> SeenChannel:
    channel = find(conn, caller, typed_id, lock=lock)
    if channel is None:
        raise no_such_channel()
    return channel


def require_participation(
    conn: Connection, caller: Caller, typed_id: str, *, lock: bool = False
) -> SeenChannel:
    channel = require_sight(conn, caller, typed_id, lock=lock)
    if not channel.participates:
        raise no_such_channel()
    return channel


def check_may_change(caller: Caller, channel: SeenChannel, what: str) -> None:
    if channel.has_access_list and not channel.is_kept_by(caller):
        raise NotFound(
            f"This channel has an access list, so only its keepers may change its {what}: "
            "the people who are its owner, its anchor's, or an admin. Ask one of them."
        )


def only_reads() -> NotFound:
    return NotFound("The access list of this channel lets you only read. Reply in another channel.")


def check_may_moderate(caller: Caller, channel: SeenChannel, action: str) -> None:
    """Under OWNER_ONLY, a reader must not change what the others get from the channel."""
    if channel.owner_id not in (None, caller.id) and caller.level is not Level.ADMIN:
        raise NotFound(
            f"This channel is OWNER_ONLY, so only its owner or an admin may {action}. "
            "Ask one of them."
        )
