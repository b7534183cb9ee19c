from functools import partial

from compass.v1 import comms_pb2
from tests.support.comms import OWNER_ONLY, TREE, race, refusals
from tests.support.errors import refused


def test_any_participant_sets_the_policy_until_the_channel_has_an_owner(world, team):
    colleague = world.user()
    channel = world.channel("news", [team.lead, team.worker, colleague])
    set_policy = {"channel_id": channel.id, "post_policy": OWNER_ONLY, "owner_handle": "lead"}

    owned = team.worker.SetChannelPolicy(**set_policy, mandatory_subscription=True).channel

    assert (owned.post_policy, owned.owner_account_id) == (OWNER_ONLY, team.lead.id)
    assert owned.mandatory_subscription
    for other in (team.worker, colleague):
        with refused("NOT_FOUND", "owner"):
            other.SetChannelPolicy(channel_id=channel.id)
    team.lead.SetChannelPolicy(channel_id=channel.id)
    assert team.admin.GetChannel(channel_id=channel.id).channel == channel


def test_only_the_owner_posts_under_owner_only_and_only_participants_learn_why(team):
    news = team.lead.CreateChannel(name="news", post_policy=OWNER_ONLY, owner_handle="lead").channel

    with refused("NOT_FOUND", "OWNER_ONLY"):
        team.admin.post(news, "me too")
    with refused("NOT_FOUND") as outsider:
        team.loner.post(news, "me too")

    assert "OWNER_ONLY" not in outsider.details
    assert team.lead.ListTopics(channel_id=news.id).topics == []
    assert team.lead.post(news, "hear this").channel_id == news.id


def test_only_the_owner_and_admins_change_topics_under_owner_only(world, team):
    ana = world.user()
    news = world.channel("news", [team.lead, team.worker, ana])
    team.lead.SetChannelPolicy(channel_id=news.id, post_policy=OWNER_ONLY, owner_handle="lead")
    topic_id = team.lead.post(news, "hear this").topic_id

    for reader in team.worker, ana:
        for change in {"name": "lies"}, {"archived": True}:
            with refused("NOT_FOUND", "OWNER_ONLY"):
                reader.UpdateTopic(topic_id=topic_id, **change)
    with refused("NOT_FOUND") as outsider:
        team.loner.UpdateTopic(topic_id=topic_id, name="lies")

    assert "OWNER_ONLY" not in outsider.details
    for allowed in team.lead, team.admin:
        renamed = allowed.UpdateTopic(topic_id=topic_id, name=allowed.handle)
        assert renamed.topic.name == allowed.handle


def test_a_reader_under_owner_only_cuts_off_only_itself_and_its_own_agents(world, team):
    ana = world.user()
    aide = world.agent("aide", owner=ana)
    ana.CreateChannel(name="meet", member_handles=[team.admin.handle, "aide"])
    news = world.channel("news", subscribe=[team.lead, team.chief, team.worker, team.loner, aide])
    team.lead.SetChannelPolicy(channel_id=news.id, post_policy=OWNER_ONLY, owner_handle="lead")

    def update(caller, **fields):
        return caller.UpdateChannelMembers(channel_id=news.id, **fields).channel

    for reader in team.worker, ana:
        for field in "remove_member_handles", "unsubscribe_handles":
            with refused("NOT_FOUND", "OWNER_ONLY"):
                update(reader, **{field: [team.loner.ref]})

    update(team.admin, unsubscribe_handles=[aide.ref])
    update(ana, remove_member_handles=[ana.ref, aide.ref])
    update(team.worker, remove_member_handles=["worker"])
    left = update(team.lead, remove_member_handles=["loner", "chief"])
    assert set(left.member_account_ids) == {team.admin.id, team.lead.id}


def test_incoherent_policies_are_refused(world, team):
    channel = world.channel("news", [team.lead])
    for channel_id, fields, cause in [
        (channel.id, {"post_policy": OWNER_ONLY}, "needs an owner"),
        (channel.id, {"owner_handle": "lead"}, "has no owner"),
        (channel.id, {"post_policy": OWNER_ONLY, "owner_handle": "loner"}, "not a member"),
        (channel.id, {"post_policy": 5}, "not a post policy"),
        (team.room.id, {"post_policy": OWNER_ONLY, "owner_handle": "lead"}, "TREE"),
        (team.room.id, {"mandatory_subscription": True}, "TREE"),
        (team.lead.home_channel_id, {}, "home"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            team.lead.SetChannelPolicy(channel_id=channel_id, **fields)

    assert team.lead.SetChannelPolicy(channel_id=team.room.id).channel.membership_mode == TREE


def test_no_request_but_creation_carries_a_membership_mode():
    methods = comms_pb2.DESCRIPTOR.services_by_name["CommsService"].methods

    carriers = [m.name for m in methods if "membership_mode" in m.input_type.fields_by_name]

    assert carriers == ["CreateChannel"]


def test_an_account_is_never_made_owner_and_removed_at_once(world, team):
    for _ in range(10):
        channel = world.channel("news", [team.lead])

        outcomes = race(
            partial(
                team.admin.SetChannelPolicy,
                channel_id=channel.id,
                post_policy=OWNER_ONLY,
                owner_handle="lead",
            ),
            partial(
                team.admin.UpdateChannelMembers,
                channel_id=channel.id,
                remove_member_handles=["lead"],
            ),
        )

        assert refusals(outcomes) == ["INVALID_ARGUMENT"]
