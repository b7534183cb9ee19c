"""Subtle bugs that a run must catch, patched into an API node as it starts.

`python -m chaos.faults.mutants NAME,NAME api` is `compass api` with those bugs.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast

import msgspec

from compass.v1.delivery_pb2 import ListenResponse
from compass_api.delivery.committer import AckCommitter
from compass_api.delivery.fanout.message_cache import MessageCache
from compass_api.delivery.fanout.reader import Push, Reader
from compass_api.delivery.stream.frames import MailFrame
from compass_api.delivery.stream.writer import StreamWriter
from compass_api.posting.plain_posts import PlainPosts
from compass_cli.__main__ import main
from compass_core.ids import NO_ID, new_id
from compass_core.mail import positions
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.records import EncodedMessage
from compass_core.store.turns.turns import Operation, Step

_SKIPPED = ((10, 11),)
_KEPT_CHARACTERS = 32

_Method = Callable[..., Any]


def patch(owner: type, name: str, *first_parameters: str) -> Callable[[_Method], None]:
    """Put a function in a method's place. It gets that method, and then the method's arguments."""
    original: Any = getattr(owner, name, None)
    parameters = list(inspect.signature(original).parameters)[1:] if original else None
    if parameters is None or tuple(parameters[: len(first_parameters)]) != first_parameters:
        wanted = f"{owner.__name__}.{name}({', '.join(first_parameters)})"
        raise SystemExit(f"The patch point {wanted} is gone. Mend chaos/faults/mutants.py.")

    def install(mutated: _Method) -> None:
        setattr(owner, name, lambda *args, **options: mutated(original, *args, **options))

    return install


def _ack_on_hand_over() -> None:
    """A stream's mail is settled as it is sent."""
    committers: list[AckCommitter] = []

    @patch(AckCommitter, "__init__")
    def _(construct: _Method, committer: AckCommitter, *args: Any, **options: Any) -> None:
        construct(committer, *args, **options)
        committers.append(committer)

    @patch(MailFrame, "add", "reader")
    def _(add: _Method, frame: MailFrame, reader: Any, *args: Any) -> Any:
        has_more = add(frame, reader, *args)
        out = frozenset([*reader.mailbox.steers.out, *reader.mailbox.delivers.out])
        ack = Operation(Step.ACK, {reader.caller.id: NO_ID}, out)
        committers[-1].apply(reader.caller.workspace_id, ack)
        return has_more


def _skip_position() -> None:
    """One position of each channel is left out of what is pushed."""

    @patch(Mailbox, "receive", "channel_id", "first", "last", "audience")
    def _(receive: _Method, box: Mailbox, channel: str, first: int, last: int, to: Any) -> Any:
        to = msgspec.structs.replace(to, delivers=positions.without(to.delivers, _SKIPPED))
        return receive(box, channel, first, last, to)


def _drop_acks() -> None:
    """The acks of one message in eight are confirmed, and not stored."""

    @patch(AckCommitter, "apply", "workspace_id", "operation")
    def _(
        apply: _Method,
        committer: AckCommitter,
        workspace_id: str,
        operation: Operation,
        *args: Any,
        **options: Any,
    ) -> Any:
        if operation.step is Step.ACK:
            kept = frozenset(each for each in operation.message_ids if each[-1] not in "01")
            operation = replace(operation, message_ids=kept)
        return apply(committer, workspace_id, operation, *args, **options)


def _deliver_mid_turn() -> None:
    """A push makes the node forget that the agent is in a turn."""

    @patch(Mailbox, "receive")
    def _(receive: _Method, mailbox: Mailbox, *args: Any) -> Any:
        mailbox.turn_open = False
        return receive(mailbox, *args)


def _hold_steers() -> None:
    """Steers wait for the end of a turn, as delivers do."""

    @patch(MailFrame, "add", "reader")
    def _(add: _Method, frame: MailFrame, reader: Any, *args: Any) -> Any:
        return not reader.mailbox.turn_open and add(frame, reader, *args)


def _ignore_pause() -> None:
    """A push makes the node forget that the agent is paused."""

    @patch(Mailbox, "receive")
    def _(receive: _Method, mailbox: Mailbox, *args: Any) -> Any:
        mailbox.paused = False
        return receive(mailbox, *args)


def _clip_cached_text() -> None:
    """The node's cache keeps only the start of a text. Answers and the history have it all."""

    def clipped(message: EncodedMessage) -> EncodedMessage:
        response = ListenResponse.FromString(message.wire)
        for block in response.envelopes[0].message.blocks:
            if block.text:
                block.text = block.text[:_KEPT_CHARACTERS]
        return msgspec.structs.replace(message, wire=response.SerializeToString())

    @patch(MessageCache, "keep", "messages")
    def _(keep: _Method, cache: MessageCache, messages: Iterable[EncodedMessage]) -> Any:
        return keep(cache, map(clipped, messages))


def _steer_next_door() -> None:
    """A pushed steer also goes to the agents of other workspaces that share the stream."""

    @patch(Reader, "receive", "push")
    def _(receive: _Method, reader: Reader, push: Push) -> Any:
        steers = msgspec.structs.replace(push.audience, in_sweep_set=False, delivers=())
        for other in cast(StreamWriter, reader.writer).readers.values():
            if steers.steers and other.workspace_id != reader.workspace_id:
                # Access versions are each workspace's own, and an old one would cause a replay.
                version = other.access.latest
                receive(
                    other, msgspec.structs.replace(push, audience=steers, access_version=version)
                )
        return receive(reader, push)


def _answer_again() -> None:
    """Each `finish` is stored as if it were the first."""

    @patch(PlainPosts, "post", "caller", "draft")
    def _(post: _Method, posts: PlainPosts, caller: Any, draft: Any) -> Any:
        if draft.finishes:
            draft = replace(draft, client_request_id=new_id())
        return post(posts, caller, draft)


MUTANTS = {
    "ack_on_hand_over": _ack_on_hand_over,
    "skip_position": _skip_position,
    "drop_acks": _drop_acks,
    "deliver_mid_turn": _deliver_mid_turn,
    "hold_steers": _hold_steers,
    "ignore_pause": _ignore_pause,
    "clip_cached_text": _clip_cached_text,
    "steer_next_door": _steer_next_door,
    "answer_again": _answer_again,
}

if __name__ == "__main__":
    for mutant in sys.argv.pop(1).split(","):
        MUTANTS[mutant]()
    main()
