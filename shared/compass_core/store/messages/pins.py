"""The pinned board of a channel."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from compass_core.ids import parse_id
from compass_core.store.base import events
from compass_core.store.channels import channel_access, channel_reads
from compass_core.store.messages import messages

_SQL = load_queries(__file__)

_MOST_PINS = 5


def update_board(
    conn: Connection, caller: Caller, request: comms_pb2.UpdatePinnedBoardRequest
) -> comms_pb2.Channel:
    channel = channel_access.require_participation(conn, caller, request.channel_id, lock=True)
    if channel.owner_id not in (None, caller.id):
        raise NotFound("This channel is OWNER_ONLY, so only its owner may change its pins.")
    if channel.only_reads:
        raise channel_access.only_reads()
    match request.WhichOneof("op"):
        case "pin":
            _pin(conn, caller, channel.id, request.pin)
            changed = True
        case "unpin_message_id":
            message_id = _message_of(conn, channel.id, request.unpin_message_id)
            changed = bool(_SQL["Unpin"].run(conn, channel_id=channel.id, message_id=message_id))
        case _:
            raise InvalidArgument("The request has no operation. Set pin or unpin_message_id.")
    if changed:
        events.record(conn, "channel_changed", channel.id)
    return channel_reads.load(conn, caller, channel.id)


def _pin(conn: Connection, caller: Caller, channel_id: str, pin: comms_pb2.PinMessage) -> None:
    message_id = _message_of(conn, channel_id, pin.message_id)
    rows = _SQL["Board"].rows(conn, channel_id=channel_id)
    positions = {row.message_id: row.position for row in rows}
    if message_id in positions:
        raise AlreadyExists("That message is already pinned. Pin another, or leave it.")
    if pin.replace_message_id:
        replaced_id = parse_id(pin.replace_message_id)
        if replaced_id not in positions:
            raise AlreadyExists(
                "The message to replace is not pinned, so the board may have changed. "
                "Read the channel's pins again."
            )
        _SQL["Unpin"].run(conn, channel_id=channel_id, message_id=replaced_id)
        position = positions[replaced_id]
    elif len(positions) >= _MOST_PINS:
        raise FailedPrecondition(
            f"The channel has {_MOST_PINS} pins, which is the limit. Unpin or replace one."
        )
    else:
        position = max(positions.values(), default=-1) + 1
    _SQL["Pin"].run(
        conn, channel_id=channel_id, message_id=message_id, position=position, caller_id=caller.id
    )


def _message_of(conn: Connection, channel_id: str, typed_id: str) -> str:
    message_id = parse_id(typed_id)
    if messages.seq_in_channel(conn, channel_id, message_id) is None:
        raise NotFound("Message not found in this channel. Use the id of one of its messages.")
    return message_id
