"""A workspace driven through the store's functions, with no service running."""

import secrets
from dataclasses import replace

import sqlalchemy as sa

from compass.v1 import comms_pb2 as pb
from compass_core.caller import Level
from compass_core.ids import NO_ID
from compass_core.mail.offers import Budget
from compass_core.secrets import hash_secret
from compass_core.settings import MIB, Limits
from compass_core.store.agents import agents
from compass_core.store.base import access
from compass_core.store.channels import channel_members, channels
from compass_core.store.identity import workspaces
from compass_core.store.messages import posts
from compass_core.store.routing import batches, routing
from compass_core.store.turns import turns

LIMITS = Limits(max_handles_per_request=10_000)
BUDGET = Budget(1_000, MIB)


def route_waiting(conn, channel_id, head, most=500):
    batch = batches.read_mentions(batches.next_waiting(conn, channel_id, most))
    return routing.route_batch(conn, channel_id, head, batch)


class Workspace:
    def __init__(self, database):
        self.database = database
        name = f"w{secrets.token_hex(6)}"
        with database.transaction(None) as conn:
            credential = access.Credential(hash_secret(workspaces.bootstrap(conn, name, name)), "")
            self.admin = access.authenticate(conn, [credential])[credential]
        self.id = self.admin.workspace_id

    def run(self, work, *arguments):
        with self.database.transaction(self.id) as conn:
            return work(conn, *arguments)

    def sql(self, text, **parameters):
        return self.run(lambda conn: conn.execute(sa.text(text), parameters).all())

    def agent(self, handle, parent=""):
        request = pb.CreateAgentRequest(handle=handle, parent_handle=parent)
        return self.run(agents.create_agent, self.admin, request, LIMITS)

    def move(self, handle, parent):
        request = pb.ReparentAgentRequest(agent_handle=handle, new_parent_handle=parent)
        self.run(agents.reparent_agent, self.admin, request, LIMITS)

    def channel(self, name, anchor="", *, queue=False):
        """A TREE channel on the anchor, or with none an EXPLICIT one."""
        mode = pb.CHANNEL_MEMBERSHIP_MODE_TREE if anchor else pb.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
        request = pb.CreateChannelRequest(
            name=name, parent_agent_handle=anchor, membership_mode=mode, queue=queue
        )
        return self.run(channels.create_channel, self.admin, request, LIMITS).id

    def update(self, channel_id, **fields):
        request = pb.UpdateChannelMembersRequest(channel_id=channel_id, **fields)
        self.run(channel_members.update_members, self.admin, request, LIMITS)

    def post(self, channel_id, text, author_id=None, **fields):
        author = self.admin
        if author_id is not None:
            author = replace(author, id=author_id, is_agent=True, level=Level.WRITE)
        request = pb.PostMessageRequest(channel_id=channel_id, blocks=[{"text": text}], **fields)
        return self.run(posts.post, author, posts.draft(request, LIMITS)).id

    def route(self, channel_id):
        def route(conn):
            head = routing.lock_channel(conn, channel_id, wait=True)
            return route_waiting(conn, channel_id, head)[0]

        return self.run(route)

    def operate(self, step, agent_id, turn_id=NO_ID, message_ids=()):
        operation = turns.Operation(step, {agent_id: turn_id}, frozenset(message_ids), 300)
        return self.run(turns.apply, [operation])
