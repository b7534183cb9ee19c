"""A queue with workers, and the steps of a worker that polls."""

from compass.v1 import comms_pb2, identity_pb2
from tests.delivery.helpers import query, routed
from tests.support.waiting import wait_until

HOUR = 3_600


class Pool:
    """`#jobs`, with `w1` and `w2` subscribed. They are under `lead`, which is not."""

    def __init__(self, world, *, tree=False, workers=2, **fields):
        self.world, self.admin = world, world.admin
        self.lead = world.agent("lead")
        self.workers = [world.agent(f"w{n + 1}", self.lead) for n in range(workers)]
        self.w1, self.w2, *_ = [*self.workers, None, None]
        refs = [each.ref for each in self.workers]
        if tree:
            mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
            fields |= {"parent_agent_handle": self.lead.ref, "membership_mode": mode}
        else:
            fields |= {"member_handles": [self.lead.ref, *refs]}
        self.id = self.admin.CreateChannel(name="jobs", queue=True, **fields).channel.id
        self.update(subscribe_handles=refs)

    def update(self, **fields):
        self.admin.UpdateChannelMembers(channel_id=self.id, **fields)

    def post(self, *texts, **fields):
        """Returns the last, once all are routed."""
        posted = [self.admin.post(self.id, text, **fields) for text in texts]
        routed(self.world)
        return posted[-1]

    def request(self, text):
        blocks = [{"text": text}]
        asked = self.admin.PostRequest(channel_id=self.id, blocks=blocks, timeout_ms=HOUR * 1000)
        routed(self.world)
        return asked.message

    def let_only_read(self, worker):
        self.admin.SetAgentGrant(agent_handle=worker.ref, level=identity_pb2.GRANT_LEVEL_READ)

    def counts(self):
        queue = self.admin.GetQueue(channel_id=self.id)
        states = "waiting", "running", "resting", "parked"
        return {state: count for state in states if (count := getattr(queue, state))}

    def answers(self, job):
        history = self.admin.ListMessages(channel_id=self.id, limit=200).messages
        return [each.blocks[0].text for each in history if each.reply_to_message_id == job.id]

    def skip_rests(self):
        query(self.world, "UPDATE jobs SET due_at = now() WHERE due_at IS NOT NULL")
        by = "interval '10 s'"
        query(
            self.world,
            f"UPDATE jobs SET queued_at = queued_at - {by}, failed_at = failed_at - {by}",
        )
        query(self.world, "UPDATE turns SET expires_at = 'epoch' WHERE outcome IS NOT NULL")


def taken(worker, **fields):
    return [each.message.blocks[0].text for each in worker.fetch(**fields).deliveries]


def take(worker):
    """The one delivery that it gets next."""
    (delivery,) = wait_until(lambda: worker.fetch(wait_ms=1_000).deliveries, timeout=20)
    return delivery


def fail(worker, reason="broken"):
    """Take a job, and fail the turn. Returns its text."""
    job = take(worker).message
    turn_id = worker.BeginTurn(message_ids=[job.id]).turn_id
    worker.EndTurn(turn_id=turn_id, failed=True, reason=reason)
    return job.blocks[0].text


def do(worker):
    """Take a job in a turn, and ack it. Returns its text."""
    job = take(worker).message
    turn_id = worker.BeginTurn(message_ids=[job.id]).turn_id
    worker.EndTurn(turn_id=turn_id, ack_message_ids=[job.id])
    return job.blocks[0].text


def finish(worker, job, text):
    return worker.post(job.channel_id, text, reply_to_message_id=job.id, finish=True)
