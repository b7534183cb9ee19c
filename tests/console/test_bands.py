"""Where each agent and channel lands in the sidebar."""

import pytest

from compass.v1 import comms_pb2 as pb
from compass_web.console.bands import derive_bands, membership

TREE, EXPLICIT = pb.CHANNEL_MEMBERSHIP_MODE_TREE, pb.CHANNEL_MEMBERSHIP_MODE_EXPLICIT
SHARED = pb.CHANNEL_GROUP_VISIBILITY_SHARED


def agent(name, parent=""):
    details = {"parent_agent_id": parent, "home_channel_id": f"home-{name}"}
    return pb.Account(id=name, handle=name, agent=details)


def channel(name, members=("me",), **fields):
    return pb.Channel(id=name, name=name, member_account_ids=members, **fields)


def group(name, **fields):
    return pb.ChannelGroup(id=name, name=name, **fields)


def places(accounts=(), channels=(), groups=()):
    """Every agent and channel that is shown, as a path, in the order shown."""
    bands = derive_bands("me", accounts, channels, groups)

    def walk(path, nodes):
        for node in nodes:
            yield (here := f"{path}/@{node.account.id}")
            yield from (f"{here}/{each.id}" for each in node.channels)
            yield from walk(here, node.children)

    return [
        *walk("agents", bands.agents),
        *(f"{space.path}: {each.id}" for space in bands.spaces for each in space.channels),
        *(f"{b}/{each.id}" for b in ("root", "direct", "browse") for each in getattr(bands, b)),
    ]


@pytest.mark.parametrize("mode", [TREE, EXPLICIT])
def test_an_attached_channel_is_under_its_anchor_in_either_mode(mode):
    attached = channel("work", parent_agent_id="b", membership_mode=mode)

    assert places([agent("a"), agent("b", "a")], [attached]) == [
        "agents/@a",
        "agents/@a/@b",
        "agents/@a/@b/work",
    ]


def test_a_home_channel_comes_first_under_its_agent_and_nowhere_else():
    channels = [channel("alpha", parent_agent_id="a"), channel("home-a")]

    assert places([agent("a")], channels) == ["agents/@a", "agents/@a/home-a", "agents/@a/alpha"]


def test_a_channel_whose_anchor_is_not_visible_falls_to_the_root():
    assert places([], [channel("work", parent_agent_id="hidden")]) == ["root/work"]


def test_the_home_channel_of_an_agent_that_is_not_visible_falls_to_the_root():
    assert places([], [channel("home-hidden")]) == ["root/home-hidden"]


def test_an_agent_whose_parent_is_not_visible_is_a_root_and_people_are_not_in_the_tree():
    assert places([agent("b", "hidden"), pb.Account(id="me", user={})]) == ["agents/@b"]


def test_each_shared_group_with_channels_is_a_space():
    groups = [
        group("eng", visibility=SHARED),
        group("web", visibility=SHARED, parent_group_id="eng"),
        group("empty", visibility=SHARED),
    ]
    channels = [channel("css", group_id="web"), channel("news", group_id="eng")]

    assert places([], channels, groups) == ["eng: news", "eng / web: css"]
    assert len(derive_bands("me", [], channels, groups).spaces) == 2


def test_owner_grouped_and_ungrouped_channels_share_the_one_root_band():
    channels = [
        channel("a", group_id="mine"),
        channel("b"),
        channel("c", group_id="other"),
        channel("d", group_id="unseen"),
    ]

    found = places([], channels, [group("mine"), group("other")])

    assert found == ["root/a", "root/b", "root/c", "root/d"]


def test_a_direct_message_has_its_own_band_whatever_its_group():
    dm = channel("dm", kind=pb.CHANNEL_KIND_DM, group_id="reserved")

    assert places([], [dm], [group("reserved")]) == ["direct/dm"]


@pytest.mark.parametrize("fields", [{}, {"group_id": "eng"}, {"parent_agent_id": "a"}])
def test_a_channel_that_is_not_joined_is_only_to_be_browsed(fields):
    found = places([agent("a")], [channel("c", ["a"], **fields)], [group("eng", visibility=SHARED)])

    assert found == ["agents/@a", "browse/c"]


@pytest.mark.parametrize(
    ("members", "subscribers", "expected"),
    [
        (["me"], [], "joined"),
        (["me", "a"], ["a"], "joined"),
        (["me"], ["me"], "subscribed"),
        (["a"], ["a"], "none"),
        ([], [], "none"),
    ],
)
def test_membership_of_a_tree_channel_comes_from_the_two_lists(members, subscribers, expected):
    tree = channel("c", members, subscriber_account_ids=subscribers, membership_mode=TREE)

    assert membership(tree, "me") == expected


def test_the_order_does_not_depend_on_the_order_of_arrival():
    accounts, channels = [agent("b"), agent("a")], [channel("Zed"), channel("abe")]
    expected = ["agents/@a", "agents/@b", "root/abe", "root/Zed"]

    assert places(accounts, channels) == places(accounts[::-1], channels[::-1]) == expected


def test_a_passing_cycle_hides_no_agent():
    found = places([agent("a", "b"), agent("b", "a"), agent("c", "b")])

    assert found == ["agents/@a", "agents/@a/@b", "agents/@a/@b/@c"]


def test_numbers_in_names_are_ordered_by_value():
    assert places([agent("w-10"), agent("w-2")]) == ["agents/@w-2", "agents/@w-10"]
