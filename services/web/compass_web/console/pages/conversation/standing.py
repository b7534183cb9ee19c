"""What messages answer, and where the requests and jobs among them stand."""

import asyncio
import time
from dataclasses import dataclass

from compass.v1 import comms_pb2 as pb
from compass.v1 import request_pb2
from compass_client import Client
from compass_web.console.pages.conversation.history import find_message

# Each takes a call of its own.
_MOST_LOOKED_UP = 20
# Each state's words and tone, and whether it may yet change, of which no event tells.
_REQUESTS = {
    request_pb2.REQUEST_STATE_WAITING: ("waiting", "accent", True),
    request_pb2.REQUEST_STATE_ANSWERED: ("answered", "ok", False),
    request_pb2.REQUEST_STATE_FAILED: ("failed", "danger", False),
    request_pb2.REQUEST_STATE_EXPIRED: ("expired", "warn", False),
}
_JOBS = {
    request_pb2.JOB_STATE_UNSPECIFIED: ("not queued yet", "", True),
    request_pb2.JOB_STATE_WAITING: ("waiting for a worker", "", True),
    request_pb2.JOB_STATE_RUNNING: ("running", "accent", True),
    request_pb2.JOB_STATE_RESTING: ("to be tried again", "warn", True),
    request_pb2.JOB_STATE_PARKED: ("parked", "danger", True),
    request_pb2.JOB_STATE_DONE: ("done", "ok", False),
    request_pb2.JOB_STATE_EXPIRED: ("expired", "warn", False),
    request_pb2.JOB_STATE_DISCARDED: ("discarded", "", False),
}
Look = tuple[str, str, bool]


@dataclass(frozen=True)
class Standings:
    # By id. None for one that is gone or hidden, and no entry for one that was not looked up.
    originals: dict[str, pb.Message | None]
    _progress: dict[str, request_pb2.Progress]

    def progress(self, message: pb.Message) -> request_pb2.Progress:
        return self._progress.get(message.id, request_pb2.Progress())

    def of_request(self, message: pb.Message) -> Look | None:
        return _REQUESTS.get(self.progress(message).request)

    def of_job(self, message: pb.Message) -> Look | None:
        return _JOBS[self.progress(message).job] if message.is_job else None

    def is_past_deadline(self, message: pb.Message) -> bool:
        return message.deadline_unix_ms <= time.time() * 1_000


async def read_standings(client: Client, messages: list[pb.Message]) -> Standings:
    originals: dict[str, pb.Message | None] = {each.id: each for each in messages}
    named = dict.fromkeys(each.reply_to_message_id for each in messages)
    missing = [each for each in named if each and each not in originals][:_MOST_LOOKED_UP]
    found = await asyncio.gather(*(find_message(client, each) for each in missing))
    originals.update(zip(missing, found, strict=True))
    work = [each for each in messages if each.is_request or each.is_job]
    progress = await client.list_progress(work) if work else []
    return Standings(originals, {each.message_id: each for each in progress})
