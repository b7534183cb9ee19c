"""Answers the SDK's calls from memory, so that all of the SDK above the wire runs as it is."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import grpc

from compass.files import CHUNK_BYTES
from compass.names import fold, has_sign, without_sign
from compass.v1 import (
    budgets_pb2,
    delivery_pb2,
    file_pb2,
    identity_pb2,
    request_pb2,
    schedule_pb2,
)
from compass.v1 import comms_pb2 as pb
from compass_client._calls.requests import Result
from compass_client._content import blocks_of, data_blocks, data_of
from compass_client._errors import (
    AlreadyExists,
    CompassError,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
)
from compass_client.testing._records import Answer, Mail, Played, Script, Sent

OWNER = "admin"
# A server's default.
_MOST_MESSAGE_BYTES = 256 * 1024


def _new_id() -> str:
    return str(uuid.uuid4())


def _plain(name: str) -> str:
    if has_sign(name):
        return f"#{fold(without_sign(name))}"
    return fold(name).removeprefix("@").removeprefix(f"{OWNER}/")


class StubChannel:
    """In place of a gRPC channel."""

    def __init__(self, stub: "Stub") -> None:
        self._stub = stub

    def get_state(self) -> grpc.ChannelConnectivity:
        return grpc.ChannelConnectivity.READY

    def unary_unary(self, path: str, **_: object) -> Callable[..., Any]:
        async def call(request: object, **_: object) -> object:
            return getattr(self._stub, path.rpartition("/")[2], self.unary_stream(path))(request)

        return call

    def unary_stream(self, path: str, **_: object) -> Callable[..., Any]:
        def refuse(*_: object, **__: object) -> None:
            name = path.rpartition("/")[2]
            raise CompassError(f"{name} needs a server. Test with the fixture `compass_fleet`.")

        return refuse

    stream_stream = unary_stream


class Stub:
    """Its capitalised methods are the RPCs."""

    def __init__(self, handle: str, answers: Mapping[str, Script]) -> None:
        self._seed = uuid.uuid4()
        self.account = pb.Account(id=self._id_of("account", f"{OWNER}/{handle}"), handle=handle)
        self.account.agent.owner_user_id = self._id_of("account", OWNER)
        self._scripts = {_plain(name): script for name, script in answers.items()}
        self._messages: dict[str, pb.Message] = {}
        self._files: dict[str, bytes] = {}
        # By id: the name that the handler used, and whether it is that of a DM's peer.
        self._places: dict[str, tuple[str, bool]] = {}
        self._mail: dict[str, Mail] = {}
        # Each post's field of `Played`, its id and `to`. A streaming one may yet change.
        self._sent: list[tuple[str, str, Mail | str]] = []
        self._by_key: dict[object, tuple[pb.Message, Sent]] = {}
        self._asked = Counter[str]()
        self._outcomes: dict[str, request_pb2.RequestOutcome] = {}
        self._acked: set[str] = set()
        self._rejected: dict[str, str] = {}
        self._snoozed: dict[str, float] = {}
        self._usage: list[budgets_pb2.ReportUsageRequest] = []

    def deliver(self, mail: Mail) -> delivery_pb2.Delivery:
        message = self._message_of(mail)
        self._mail[message.id] = mail
        return delivery_pb2.Delivery(
            message=message,
            kind=delivery_pb2.DELIVERY_KIND_STEER
            if mail.is_steer
            else delivery_pb2.DELIVERY_KIND_DELIVER,
            redelivered=mail.redelivered,
            channel_name=mail.channel or self.account.handle,
            topic_name=mail.topic,
        )

    def played(self) -> Played:
        mail = self._mail
        played = Played(
            rejected=[(mail[id], reason) for id, reason in self._rejected.items()],
            snoozed=[(mail[id], span) for id, span in self._snoozed.items() if self._is_owed(id)],
            acked=[each for id, each in mail.items() if id in self._acked],
            usage=self._usage,
        )
        for kind, message_id, to in self._sent:
            getattr(played, kind).append(self._read(self._messages[message_id].blocks, to))
        return played

    def PostMessage(self, request: pb.PostMessageRequest) -> pb.PostMessageResponse:
        answered = request.reply_to_message_id
        to = self._mail.get(answered) or self._name_of(request.channel_id)
        kind = "finished" if request.finish else "replied" if answered else "posted"
        key = (kind, answered) if request.finish else request.client_request_id or _new_id()
        if key not in self._by_key:
            message = self._store(kind, request.blocks, request.channel_id, to)
            message.topic_id = request.topic_id
            message.reply_to_message_id, message.streaming = answered, request.streaming
            self._by_key[key] = message, self._read(request.blocks, to)
        message, first = self._by_key[key]
        if request.finish:
            self._rejected.pop(answered, None)
            self.Ack(delivery_pb2.AckRequest(message_ids=[answered]))
        elif first != self._read(request.blocks, to):
            raise AlreadyExists("That client_request_id was used for another post.")
        return pb.PostMessageResponse(message=message)

    def UpdateMessage(self, request: pb.UpdateMessageRequest) -> pb.UpdateMessageResponse:
        message = self._find(request.message_id)
        if not message.streaming:
            raise FailedPrecondition("An agent changes its message only while that is streaming.")
        message.ClearField("blocks")
        message.blocks.extend(request.blocks)
        message.streaming = not request.final
        return pb.UpdateMessageResponse(message=message)

    def SchedulePost(self, request: schedule_pb2.SchedulePostRequest) -> Any:
        if request.reminder:
            request.post.channel_id = self._channel_id(f"@{self.account.handle}")
        message = self.PostMessage(request.post).message
        return schedule_pb2.SchedulePostResponse(
            scheduled=schedule_pb2.ScheduledPost(message=message)
        )

    def GetMessage(self, request: pb.GetMessageRequest) -> pb.GetMessageResponse:
        return pb.GetMessageResponse(message=self._find(request.message_id))

    def GetChannel(self, request: pb.GetChannelRequest) -> pb.GetChannelResponse:
        name = request.name or self._name_of(request.channel_id)
        channel_id = request.channel_id or self._channel_id(name)
        return pb.GetChannelResponse(channel=pb.Channel(id=channel_id, name=name))

    def OpenDM(self, request: pb.OpenDMRequest) -> pb.OpenDMResponse:
        return pb.OpenDMResponse(
            channel=pb.Channel(id=self._channel_id(_plain(request.peer_handle), is_dm=True))
        )

    def PostRequest(self, request: request_pb2.PostRequestRequest) -> Any:
        place, is_dm = self._places[request.channel_id]
        name = place if is_dm else _plain(f"#{place}")
        if name not in self._scripts:
            raise NotFound(f"Nobody named {name!r} was found. Script it in `answers`.")
        if (key := (request.channel_id, request.key)) not in self._by_key:
            message = self._store("requested", request.blocks, request.channel_id, name)
            self._by_key[key] = message, (sent := self._read(request.blocks, name))
            self._outcomes[message.id] = self._outcome(message.id, name, self._answer(name, sent))
        return request_pb2.PostRequestResponse(message=self._by_key[key][0])

    def WaitForAnswers(self, request: request_pb2.WaitForAnswersRequest) -> Any:
        outcomes = map(self._outcomes.__getitem__, request.message_ids)
        return request_pb2.WaitForAnswersResponse(outcomes=outcomes)

    def Ack(self, request: delivery_pb2.AckRequest) -> None:
        self._acked.update(filter(self._is_owed, request.message_ids))

    def Reject(self, request: delivery_pb2.RejectRequest) -> None:
        self._rejected |= dict.fromkeys(filter(self._is_owed, request.message_ids), request.reason)

    def Snooze(self, request: delivery_pb2.SnoozeRequest) -> None:
        seconds = max(request.delay_ms / 1000, 1)
        self._snoozed |= dict.fromkeys(filter(self._is_owed, request.message_ids), seconds)

    def WriteFile(self, request: file_pb2.WriteFileRequest) -> file_pb2.WriteFileResponse:
        file_id = request.file_id or _new_id()
        self._files[file_id] = self._files.get(file_id, b"") + request.data
        return file_pb2.WriteFileResponse(file_id=file_id)

    def ReadFile(self, request: file_pb2.ReadFileRequest) -> file_pb2.ReadFileResponse:
        blocks = (block for each in self._messages.values() for block in each.blocks)
        for file in (each.file for each in blocks if each.file.id == request.file_id):
            data = self._files[file.id][request.offset : request.offset + CHUNK_BYTES]
            return file_pb2.ReadFileResponse(file=file, data=data)
        raise NotFound("File not found.")

    def ReportUsage(self, request: budgets_pb2.ReportUsageRequest) -> None:
        self._usage.append(request)

    def SetActivityNote(self, request: pb.SetActivityNoteRequest) -> None:
        """There is no roster to show it."""

    def GetCurrentIdentity(self, _: object) -> identity_pb2.GetCurrentIdentityResponse:
        return identity_pb2.GetCurrentIdentityResponse(
            account=self.account, max_message_bytes=_MOST_MESSAGE_BYTES
        )

    def _is_owed(self, message_id: str) -> bool:
        is_settled = message_id in self._acked or message_id in self._rejected
        return message_id in self._mail and not is_settled

    def _channel_id(self, name: str, *, is_dm: bool = False) -> str:
        self._places[channel_id := self._id_of("channel", name, is_dm)] = name, is_dm
        return channel_id

    def _id_of(self, *thing: object) -> str:
        return str(uuid.uuid5(self._seed, repr(thing)))

    def _name_of(self, channel_id: str) -> str:
        return self._places.get(channel_id, (channel_id, False))[0]

    def _find(self, message_id: str) -> pb.Message:
        if message_id not in self._messages:
            raise NotFound("Message not found.")
        return self._messages[message_id]

    def _keep(self, blocks: Sequence[pb.MessageBlock], author: str, **fields: Any) -> pb.Message:
        owner, _, handle = author.rpartition("/")
        message = pb.Message(
            id=_new_id(),
            blocks=blocks,
            at_unix_ms=time.time_ns() // 1_000_000,
            author_account_id=self._id_of("account", author),
            author_handle=handle,
            author_owner_handle=owner,
            author_kind=pb.AUTHOR_KIND_AGENT if owner else pb.AUTHOR_KIND_PERSON,
            **fields,
        )
        self._messages[message.id] = message
        return message

    def _message_of(self, mail: Mail) -> pb.Message:
        blocks = blocks_of([mail.text] * bool(mail.text)) + data_blocks(mail.data)
        for name, content in mail.files.items():
            self._files[file_id := _new_id()] = content
            blocks.append(pb.MessageBlock(file=pb.File(id=file_id, name=name, size=len(content))))
        channel_id = self._channel_id(mail.channel or f"@{self.account.handle}")
        flags = {"is_job": mail.is_job, "is_answer": mail.is_answer}
        topic_id = self._id_of("topic", channel_id, mail.topic)
        return self._keep(blocks, mail.author, channel_id=channel_id, topic_id=topic_id, **flags)

    def _store(
        self, kind: str, blocks: Sequence[pb.MessageBlock], channel_id: str, to: Mail | str
    ) -> pb.Message:
        if not 0 < pb.Message(blocks=blocks).ByteSize() <= _MOST_MESSAGE_BYTES:
            raise InvalidArgument(f"A message has from one block to {_MOST_MESSAGE_BYTES} bytes.")
        if any("\0" in each.text for each in blocks):
            raise InvalidArgument("The text contains a NUL character (U+0000). Remove it.")
        message = self._keep(blocks, f"{OWNER}/{self.account.handle}", channel_id=channel_id)
        self._sent.append((kind, message.id, to))
        return message

    def _read(self, blocks: Sequence[pb.MessageBlock], to: Mail | str) -> Sent:
        return Sent(
            "\n\n".join(each.text for each in blocks if each.HasField("text")),
            data=data_of(pb.Message(blocks=blocks)),
            files={each.file.name: self._files[each.file.id] for each in blocks if each.file.id},
            to=to,
        )

    def _answer(self, name: str, sent: Sent) -> Answer:
        self._asked[name] += 1
        if callable(script := self._scripts[name]):
            return script(sent)
        if isinstance(script, str | Mail | Result):
            return script
        if self._asked[name] > len(script):
            raise AssertionError(f"{name!r} was asked more often than `answers` has scripted.")
        return script[self._asked[name] - 1]

    def _outcome(self, message_id: str, name: str, answer: Answer) -> request_pb2.RequestOutcome:
        outcome = request_pb2.RequestOutcome(
            message_id=message_id, state=request_pb2.REQUEST_STATE_ANSWERED
        )
        if isinstance(answer, Result) and answer.state != "answered":
            outcome.state = request_pb2.RequestState.Value(f"REQUEST_STATE_{answer.state.upper()}")
            outcome.reason = answer.text
            return outcome
        given = Mail(answer) if isinstance(answer, str) else answer
        files = given.files if isinstance(given, Mail) else {}
        author = name if "/" in name else f"{OWNER}/{without_sign(name)}"
        mail = Mail(given.text, data=given.data, files=files, author=author, is_answer=True)
        outcome.answer.CopyFrom(self._message_of(mail))
        return outcome
