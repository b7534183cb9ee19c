"""Odd input, generated from each request's descriptor, is served or refused but breaks nothing."""

import base64
import copy
import random
import re

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from tests.contract.rpcs import METHODS, REQUESTS, call, filled
from tests.contract.scene import Scene

pytestmark = pytest.mark.slow

MADE_UP_ID = "0198c0de-0000-7000-8000-000000000000"
TEXTS = [
    "", " ", "\0", "a\0/b", "@", "@/", "%s :x {'\"\\", "ǅİß\u202e\ufeff\U0010ffff🙂", "é" * 300_000,
    "x" * 3_000, MADE_UP_ID, MADE_UP_ID.upper(),
]  # fmt: skip
TOKENS = [
    base64.urlsafe_b64encode(f"{listing}:{key}".encode()).decode()
    for listing in ("accounts", "channels", "members", "subtree", "topics", "keys", "roster")
    for key in ("", "\0", "Users:\0", "ForeignAgents:x", MADE_UP_ID.upper())
]
ODD_VALUES = {
    Field.TYPE_STRING: TEXTS,
    Field.TYPE_BYTES: [b"", b"\0\xff", b"x" * 300_000],
    Field.TYPE_ENUM: [-1, 1, 2, 2**31 - 1],
    Field.TYPE_BOOL: [False, True],
    Field.TYPE_INT32: [-(2**31), -1, 0, 2**31 - 1],
    Field.TYPE_UINT32: [0, 1, 2**32 - 1],
    Field.TYPE_INT64: [-(2**63), 1, 2**63 - 1],
    Field.TYPE_UINT64: [1, 2**63, 2**64 - 1],
    Field.TYPE_DOUBLE: [-1.0, float("nan"), float("inf")],
    Field.TYPE_MESSAGE: [{}],
}
# The server refuses whatever is in an ask_answer block, and it repeats the fields of an ask.
SKIPPED_BELOW = {"ask_answer"}
MIXTURES = 20
FAULTS = {"INTERNAL", "UNKNOWN", "UNAVAILABLE", "DEADLINE_EXCEEDED", "UNIMPLEMENTED"}


def paths(message, above=()):
    for field in message.fields:
        yield (*above, field)
        if field.message_type and field.name not in SKIPPED_BELOW and field not in above:
            yield from paths(field.message_type, (*above, field))


def odd_values(field):
    return TEXTS + TOKENS if field.name == "page_token" else ODD_VALUES[field.type]


def changed(fields, path, value, copies=1):
    fields = part = copy.deepcopy(fields)
    for field in path:
        for other in field.containing_oneof.fields if field.containing_oneof else ():
            if other is not field:
                part.pop(other.name, None)
        if field is path[-1]:
            part[field.name] = [value] * copies if field.is_repeated else copy.copy(value)
        elif field.is_repeated:
            part = part.setdefault(field.name, [{}])[0]
        else:
            part = part.setdefault(field.name, {})
    return fields


def attempts(name, scene):
    """Each field alone takes each odd value while the rest stays valid; then seeded mixtures."""
    chance = random.Random(name)
    every_path = list(paths(METHODS[name].input_type))
    real = [scene.channel, scene.message, scene.topic, scene.agent, scene.actor.id]

    def valid(field=None):
        fitting = [each for each in REQUESTS[name] if field and field.name in each]
        return filled(chance.choice(fitting or REQUESTS[name]), scene.look_up)

    yield {}
    for path in every_path:
        for value in odd_values(path[-1]):
            yield changed(valid(path[0]), path, value)
    for _ in range(MIXTURES if every_path else 0):
        fields = valid()
        for path in chance.choices(every_path, k=chance.randint(1, 3)):
            is_text = path[-1].type == Field.TYPE_STRING
            value = chance.choice(
                real if is_text and chance.random() < 0.5 else odd_values(path[-1])
            )
            copies = chance.choice([1, 2, 1_000]) if len(str(value)) < 100 else 1
            fields = changed(fields, path, value, copies)
        yield fields


@pytest.mark.parametrize("name", METHODS)
def test_odd_input_is_served_or_refused_but_never_a_server_error(world, name):
    scene = Scene(world)
    faults = []

    for fields in attempts(name, scene):
        answer = call(world, scene.key_for(name), name, fields)
        if answer.code in FAULTS:
            faults.append((re.sub(r"(.)\1{20,}", r"\1…", str(fields))[:400], answer))

    assert faults == []


def test_a_refusal_that_crosses_the_first_frame_of_a_stream_still_ends_it(world):
    key = world.agent("scout").key
    # The answer to the attach is being written when the operation is refused. It is a race.
    fields = {"attaches": [{"slot": 1}], "operations": [{"kind": -1}]}

    for _ in range(150):
        assert call(world, key, "Listen", fields).code == "INVALID_ARGUMENT"
