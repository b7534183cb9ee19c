"""A workspace of its own for a test, and the people and agents in it, over blocking gRPC."""

import secrets
from importlib import import_module
from pkgutil import iter_modules

import grpc
import sqlalchemy as sa
from google.protobuf.message_factory import GetMessageClass

import compass.v1
from compass.v1 import comms_pb2, identity_pb2
from compass_core.store.identity import workspaces

_UNARY_RPCS = {
    method.name: method
    for module in iter_modules(compass.v1.__path__)
    if module.name.endswith("_pb2")
    for service in import_module(f"compass.v1.{module.name}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
    if not (method.client_streaming or method.server_streaming)
}

_CHANNEL_OPTIONS = [
    # Tests restart API nodes, and the default backoff would outlast the restart.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]

# Only what takes them out of the sweeper's pages. RetireAgent would cost more than the sweeps.
_RETIRE_AGENTS = """
    UPDATE accounts
    SET kind = 'retired', former_owner_id = owner_id, owner_id = NULL, parent_id = NULL
    WHERE id = ANY (ARRAY(SELECT id FROM accounts WHERE kind = 'agent' FOR UPDATE SKIP LOCKED))
"""


def connect(address):
    return grpc.insecure_channel(address, _CHANNEL_OPTIONS)


def _unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


class Actor:
    """The holder of a key. Each unary RPC is a method that takes the request's fields."""

    def __init__(self, world, key, account=None, owner=None, address=None, workspace=""):
        self._workspace = workspace
        self.world = world
        self.key = key
        self.account = account or comms_pb2.Account()
        self.owner = owner
        self._address = address
        self.id = self.account.id
        self.handle = self.account.handle
        self.ref = f"{owner.handle}/{self.handle}" if owner else self.handle
        self.home_channel_id = self.account.agent.home_channel_id

    def __repr__(self):
        return f"<Actor {self.ref}>"

    @property
    def address(self):
        return self._address or self.world.address

    def at(self, address):
        """The same actor, calling another API node."""
        return Actor(self.world, self.key, self.account, self.owner, address, self._workspace)

    def within(self, slug):
        """The same actor, naming a workspace."""
        return Actor(self.world, self.key, self.account, self.owner, self._address, slug)

    def __getattr__(self, name):
        if name not in _UNARY_RPCS:
            raise AttributeError(name)
        method = _UNARY_RPCS[name]
        request_type = GetMessageClass(method.input_type)
        call = self.world.connection(self.address).unary_unary(
            f"/{method.containing_service.full_name}/{name}",
            request_serializer=request_type.SerializeToString,
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )
        metadata = [("authorization", f"Bearer {self.key}")] if self.key else []
        if self._workspace:
            metadata.append(("compass-workspace", self._workspace))
        return lambda **fields: call(
            request_type(**fields), metadata=metadata, timeout=60, wait_for_ready=True
        )

    def post(self, channel, text, **fields):
        """Post to a Channel, or to a channel's id."""
        channel_id = getattr(channel, "id", channel)
        return self.PostMessage(channel_id=channel_id, blocks=[{"text": text}], **fields).message

    def fetch(self, wait_ms=0, **fields):
        return self.Fetch(wait_ms=wait_ms, **fields)


class World:
    def __init__(self, fleet):
        self.fleet = fleet
        self.slug = _unique("world")
        with fleet.database.transaction(None) as conn:
            key = workspaces.bootstrap(conn, self.slug, _unique("admin"))
            find = sa.text("SELECT id FROM workspaces WHERE slug = :slug")
            self.id = str(conn.scalar(find, {"slug": self.slug}))
        self.admin = Actor(self, key, Actor(self, key).GetCurrentIdentity().account)

    def close(self):
        """Or each sweep would visit this workspace for as long as the fleet runs."""
        with self.fleet.database.transaction(self.id) as conn:
            conn.exec_driver_sql(_RETIRE_AGENTS)

    @property
    def address(self):
        return self.fleet.api.address

    def connection(self, address):
        connections = self.fleet.connections
        if address not in connections:
            connections[address] = connect(address)
        return connections[address]

    def user(self, prefix="user"):
        """A member. Handles of users are unique across workspaces, so this one gets a suffix."""
        created = self.admin.CreateUser(handle=_unique(prefix))
        key = Actor(self, None).RedeemInvite(invite_code=created.invite_code).secret
        return Actor(self, key, created.account)

    def agent(self, handle, parent=None, owner=None):
        """An agent that may write. Its owner is by default its parent's, or else the admin."""
        owner = owner or (parent.owner if parent else self.admin)
        account = owner.CreateAgent(
            handle=handle, parent_handle=parent.ref if parent else ""
        ).account
        ref = f"{owner.handle}/{account.handle}"
        self.admin.SetAgentGrant(agent_handle=ref, level=identity_pb2.GRANT_LEVEL_WRITE)
        return Actor(self, owner.CreateKey(agent_handle=ref).secret, account, owner)

    def tree_channel(self, name, anchor, subscribe=()):
        """A TREE channel, made by the anchor's owner."""
        created = anchor.owner.CreateChannel(
            name=name,
            parent_agent_handle=anchor.ref,
            membership_mode=comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE,
        )
        return _subscribe(anchor.owner, created.channel, subscribe)

    def channel(self, name, members=(), subscribe=()):
        """An EXPLICIT channel, made by the admin. Whoever subscribes is a member too."""
        refs = dict.fromkeys(actor.ref for actor in (*members, *subscribe))
        created = self.admin.CreateChannel(name=name, member_handles=list(refs))
        return _subscribe(self.admin, created.channel, subscribe)


def _subscribe(caller, channel, actors):
    if not actors:
        return channel
    refs = [actor.ref for actor in actors]
    return caller.UpdateChannelMembers(channel_id=channel.id, subscribe_handles=refs).channel
