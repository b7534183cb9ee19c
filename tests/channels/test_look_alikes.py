"""Names that differ only in case, encoding, width or spacing."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.errors import refused

NFC, NFD = "caf\u00e9", "cafe\u0301"


def named(actor, name):
    return actor.GetChannel(name=name).channel.id


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("releases", "Releases"),
        ("Releases", "rELEASES"),
        (NFC, NFD),
        (NFD, NFC.upper()),
        ("on-call", "on\u2011call\u200b"),
        ("on call", "on\u00a0 call"),
        ("\uff21\uff29", "ai"),
    ],
)
def test_a_channel_and_a_topic_are_found_by_a_look_alike(team, stored, typed):
    admin = team.admin
    group = admin.CreateChannelGroup(name=stored).group
    anchored = admin.CreateChannel(name=stored, parent_agent_handle="lead").channel
    assert named(admin, typed) == named(admin, f"@Lead/{typed}") == anchored.id
    grouped = admin.CreateChannel(name=stored, group_id=group.id).channel
    assert named(admin, f"{typed}/{typed}") == grouped.id

    first = admin.post(anchored, "a", topic_name=stored, create_topic=True)
    for create in False, True:
        assert (
            admin.post(anchored, "b", topic_name=typed, create_topic=create).topic_id
            == first.topic_id
        )
    assert [each.name for each in admin.ListTopics(channel_id=anchored.id).topics] == [stored]


def test_an_exact_name_wins_and_hidden_look_alikes_do_not_count(world):
    ids = {name: world.channel(name).id for name in ("ops", "Ops", NFC, NFD)}

    assert {name: named(world.admin, name) for name in ids} == ids
    with refused("FAILED_PRECONDITION"):
        named(world.admin, "OPS")
    with refused("NOT_FOUND"):
        named(world.admin, "cafe")
    outsider = world.user()
    with refused("NOT_FOUND"):
        named(outsider, "OPS")
    theirs = outsider.CreateChannel(name="OPS", refuse_look_alike=True).channel
    assert named(outsider, "ops") == theirs.id


@pytest.mark.parametrize("anchor", ["", "lead"])
def test_of_many_that_race_with_exist_ok_all_get_one_channel(team, anchor):
    def create(name, **fields):
        return team.admin.CreateChannel(name=name, parent_agent_handle=anchor, **fields).channel.id

    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda name: create(name, exist_ok=True), [NFC, NFD, NFC.upper()] * 4))

    assert len(ids) == 1
    with refused("ALREADY_EXISTS"):
        create(NFD.title(), refuse_look_alike=True)
    elsewhere = team.admin.CreateChannel(name=NFC, parent_agent_handle="chief", exist_ok=True)
    assert elsewhere.channel.id not in ids


def test_exist_ok_does_not_pass_off_a_home_channel(team):
    with refused("ALREADY_EXISTS"):
        team.admin.CreateChannel(name="lead", exist_ok=True)


def test_a_handle_is_found_with_another_hyphen(world):
    agent = world.agent("chief-ops")

    assert named(world.admin, "@chief\u2010ops") == agent.home_channel_id
    with refused("INVALID_ARGUMENT"):
        world.admin.CreateAgent(handle="wait...what")
