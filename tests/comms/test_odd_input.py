"""Each field of each request in turn takes odd values, while the others stay valid."""

import base64

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor

from compass.v1 import comms_pb2, identity_pb2
from tests.comms.support import MADE_UP_ID, OWNER_ONLY

METHODS = {
    method.name: method
    for module in (comms_pb2, identity_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
TEXTS = [
    "",
    " ",
    "\0",
    "a\0/b",
    "@",
    "@/",
    "//",
    "%s :x",
    "{'\"\\",
    "ǅİ\u202e🙂",
    "é" * 300_000,
    MADE_UP_ID,
]
TOKENS = [
    base64.urlsafe_b64encode(f"{listing}:{key}".encode()).decode()
    for listing in ("accounts", "channels", "members", "subtree", "topics", "keys")
    for key in ("", "x", "\0", "Users:\0", "ForeignAgents:x", MADE_UP_ID.upper())
]
ODD_VALUES = {
    FieldDescriptor.TYPE_STRING: TEXTS,
    FieldDescriptor.TYPE_ENUM: [-1, 2, 2**31 - 1],
    FieldDescriptor.TYPE_BOOL: [True],
    FieldDescriptor.TYPE_UINT32: [1, 2**32 - 1],
    FieldDescriptor.TYPE_UINT64: [1, 2**63, 2**64 - 1],
    FieldDescriptor.TYPE_INT64: [-(2**63), 1, 2**63 - 1],
    FieldDescriptor.TYPE_MESSAGE: [{}],
}


@pytest.mark.parametrize("name", METHODS)
def test_odd_input_is_served_or_refused_but_never_a_server_error(world, name):
    agent = world.agent("agent")
    channel = world.channel("c", [agent])
    request = METHODS[name].input_type
    valid = {
        "agent_handle": "agent",
        "blocks": [{"text": "hi"}],
        "channel_id": channel.id,
        "create_topic": True,
        "name": "c",
        "owner_handle": world.admin.handle,
        "post_policy": OWNER_ONLY,
    }
    valid = {field: value for field, value in valid.items() if field in request.fields_by_name}
    if name == "GetChannel":
        valid = {}
    attempts = [{}] + [
        {field.name: [value] if field.is_repeated else value}
        for field in request.fields
        for value in (TEXTS + TOKENS if field.name == "page_token" else ODD_VALUES[field.type])
    ]

    failures = []
    for number, odd in enumerate(attempts):
        fresh = {"handle": f"{world.slug}-{number}"} if "handle" in request.fields_by_name else {}
        try:
            getattr(world.admin, name)(**valid | fresh | odd)
        except grpc.RpcError as error:
            if error.code().name in ("INTERNAL", "UNKNOWN", "UNAVAILABLE", "RESOURCE_EXHAUSTED"):
                failures.append((str(odd)[:80], error.details()))

    assert failures == []
