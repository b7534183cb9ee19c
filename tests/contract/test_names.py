from tests.support.errors import refused


def test_no_channel_or_group_can_pass_for_an_agent(world):
    dev, qa = world.agent("dev"), world.agent("qa")
    dm = world.admin.OpenDM(peer_handle=dev.ref).channel

    with refused("INVALID_ARGUMENT", "names an agent"):
        world.admin.CreateChannel(name=" @dev")
    with refused("INVALID_ARGUMENT", "names an agent"):
        world.admin.CreateChannelGroup(name="@dev")
    with refused("INVALID_ARGUMENT", "names an agent"):
        world.admin.UpdateChannelMembers(
            channel_id=dm.id, add_member_handles=[qa.ref], convert_channel_name="@dev"
        )


def test_a_channel_in_nested_groups_is_found_by_its_path_or_the_end_of_it(world):
    def group(name, parent=""):
        return world.admin.CreateChannelGroup(name=name, parent_group_id=parent).group.id

    def channel(name, group_id):
        return world.admin.CreateChannel(name=name, group_id=group_id).channel.id

    nested, top = group("eng", group("org")), group("eng")
    expected = {
        "org/eng/news": channel("news", nested),
        "eng/news": channel("news", top),
        "eng/a/b": channel("a/b", nested),
    }

    assert {name: world.admin.GetChannel(name=name).channel.id for name in expected} == expected
    with refused("FAILED_PRECONDITION", "org/eng/news"):
        world.admin.GetChannel(name="news")
    with refused("NOT_FOUND"):
        world.admin.GetChannel(name="rg/eng/news")
