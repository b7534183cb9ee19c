"""What holds for every RPC in the service descriptors, so that a new one cannot be forgotten."""

import json
import re
import uuid

import pytest

from compass.rpcs import RULES
from tests.contract.rpcs import METHODS, REQUESTS, call, filled
from tests.contract.scene import Scene

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NAMES_SOMETHING = re.compile(r"_(ids?|handles?)$")
# What these stand for is no secret: a name of the caller's own, or one that every member sees.
OPEN_TO_ALL = ("my_", "new_name")
OPEN_TO_MEMBERS = (*OPEN_TO_ALL, "shared_group", "task")


@pytest.fixture(scope="module")
def victim(fleet):
    return Scene(fleet.world())


@pytest.fixture(scope="module", params=["stranger", "another workspace"])
def outsider(request, fleet, victim):
    if request.param == "stranger":
        return Scene(victim.world, victim.world.user())
    return Scene(fleet.world())


def test_every_rpc_has_rules_and_sample_requests():
    assert set(METHODS) == set(RULES) == set(REQUESTS)
    assert [name for name, rules in RULES.items() if not (rules.permission and rules.effect)] == []


@pytest.mark.parametrize("name", METHODS)
def test_its_rules_name_fields_of_its_request(name):
    conditions = RULES[name].safe_to_repeat, RULES[name].needs_agents
    named = {each.with_field or each.without_field for each in conditions} - {""}

    assert named <= set(METHODS[name].input_type.fields_by_name)


@pytest.mark.parametrize("name", METHODS)
def test_the_samples_use_every_field_that_names_something(name):
    naming = {f.name for f in METHODS[name].input_type.fields if NAMES_SOMETHING.search(f.name)}

    assert naming - {"client_request_id"} <= {field for each in REQUESTS[name] for field in each}


@pytest.mark.parametrize("name", METHODS)
def test_it_serves_its_samples(fleet, name):
    for template in REQUESTS[name]:
        scene = Scene(fleet.world())

        answer = call(scene.world, scene.key_for(name), name, filled(template, scene.look_up))

        assert answer.code == "OK", (template, answer)


@pytest.mark.parametrize("key", [None, "cmp_" + "0" * 40])
@pytest.mark.parametrize("name", sorted(set(METHODS) - {"RedeemInvite", "RedeemSignInCode"}))
def test_a_call_without_a_valid_key_is_refused(victim, name, key):
    answer = call(victim.world, key, name, filled(REQUESTS[name][0], victim.look_up))

    assert answer.code == "UNAUTHENTICATED"


@pytest.mark.parametrize("name", METHODS)
def test_what_is_hidden_is_answered_like_what_does_not_exist(victim, outsider, name):
    known = OPEN_TO_MEMBERS if outsider.world is victim.world else OPEN_TO_ALL

    def answer(template, disguise):
        values = []

        def look_up(word):
            value = (outsider if word.startswith("my_") else victim).look_up(word)
            values.append(value if word.startswith(known) else disguise(value))
            return values[-1]

        code, text = call(outsider.world, outsider.key_for(name), name, filled(template, look_up))
        for value in values:
            text = text.replace(value, "VALUE")
        return code, re.sub(r"unix_ms: \d+", "TIME", ID.sub("ID", text))

    if name == "Fetch":
        answer({}, str)  # Or only the second of a pair would be marked as redelivered.
    for template in REQUESTS[name]:
        if not all(word.startswith(known) for word in re.findall(r"\$(\w+)", json.dumps(template))):
            assert answer(template, str) == answer(template, made_up), template


def made_up(value):
    return str(uuid.uuid4()) if ID.fullmatch(value) else value[:-3] + "zzz"
