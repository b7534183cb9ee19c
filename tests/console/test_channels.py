"""Making and changing channels, their members and access lists; DMs and queues."""

import re

from playwright.async_api import expect

from compass.v1 import channel_access_pb2
from compass.v1 import comms_pb2 as pb
from tests.console.network import delayed, dropped
from tests.console.support import in_browser
from tests.support.waiting import eventually

pytestmark = in_browser


def named(person, name):
    listed = person.ListChannels(include_archived=True).channels
    return [each for each in listed if each.name == name]


def stored(person, channel):
    return person.GetChannel(channel_id=channel.id).channel


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def open_settings(console, person, channel):
    page = await console.open(person, f"/channels/{channel.id}/settings")
    page.on("dialog", lambda dialog: dialog.accept())
    return page


async def test_a_channel_is_made_once_though_the_answer_is_lost(console, world):
    scout, colleague = world.agent("scout"), world.user()
    page = await console.open(world.admin, "/channels/new")
    await page.get_by_label("Name", exact=True).fill("#release")
    await page.locator("#members").fill("@nobody, sc")
    await expect(page.locator("#members-suggestions option")).to_have_attribute(
        "value", "@nobody, scout"
    )
    await page.get_by_label("Place").select_option("space")
    await page.locator("[name=space]").fill("Engineering")
    await button(page, "Create channel").click()
    await expect(page.get_by_role("alert")).to_contain_text("nobody")
    await console.audit(page)

    await page.locator("#members").fill(f"@Scout {colleague.handle}")
    async with dropped(page, "**/channels"):
        await button(page, "Create channel").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Create channel").click()

    await expect(page.get_by_role("heading", level=1)).to_have_text("release")
    (channel,) = named(world.admin, "release")
    assert set(channel.member_account_ids) == {world.admin.id, scout.id, colleague.id}
    assert channel.subscriber_account_ids == [scout.id]
    (space,) = [each for each in colleague.ListChannelGroups().groups if each.visibility]
    assert (space.id, space.name) == (channel.group_id, "Engineering")


async def test_a_name_that_is_taken_changes_nothing_in_its_channel(console, world):
    scout = world.agent("scout")
    used, unused = world.channel("used", [scout]), world.channel("unused")
    world.admin.post(used, "hello")
    page = await console.open(world.admin, "/channels/new")
    await page.locator("#members").fill("scout")
    for channel in used, unused:
        await page.get_by_label("Name", exact=True).fill(channel.name.upper())
        await button(page, "Create channel").click()
        await expect(page.get_by_role("alert")).to_contain_text(f"named '{channel.name}'")
        assert stored(world.admin, channel) == channel


async def test_a_queue_on_a_tree_shows_its_jobs_and_workers_live(console, world):
    lead = world.agent("lead")
    worker = world.agent("worker", lead)
    page = await console.open(world.admin, "/channels/new")
    await page.get_by_label("Name", exact=True).fill("jobs")
    await page.locator("#members").fill("hidden, so ignored")
    await page.get_by_role("radio", name="Queue").check()
    await page.get_by_role("radio", name="tree").check()
    await page.locator("#anchor").fill("@lead")
    await button(page, "Create channel").click()
    await expect(page.locator("#queue dd")).to_have_text(["0", "None", "0", "0", "0", "2"])
    (queue,) = named(world.admin, "jobs")
    assert (queue.parent_agent_id, bool(queue.membership_mode)) == (lead.id, True)

    for job in "one", "two", "three":
        world.admin.post(queue, job)
    await expect(page.locator("#queue dd")).to_have_text(["3", "just now", "0", "0", "0", "2"])
    await eventually(lambda: worker.fetch().deliveries)
    await expect(page.locator("#queue dd")).to_have_text(["2", "just now", "1", "0", "0", "2"])
    await console.audit(page)


async def test_a_channel_is_renamed_moved_and_given_a_policy(console, world):
    scout = world.agent("scout")
    channel = world.channel("plans", [scout])
    page = await open_settings(console, world.admin, channel)
    name = page.get_by_label("Name", exact=True)
    await name.fill("#roadmap")
    world.admin.UpdateChannel(channel_id=channel.id, name="theirs")
    await expect(page.get_by_role("heading", level=1)).to_have_text("#theirs")
    await button(page, "Rename").click()
    await expect(page.get_by_role("alert")).to_contain_text("The name is now: theirs")
    async with dropped(page, "**/name"):
        await button(page, "Rename").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Rename").click()
    await expect(page.locator("#toasts")).to_contain_text("It is named #roadmap.")

    await page.get_by_label("Hangs on the agent").fill("@scout")
    async with delayed(page, "**/place") as held:
        await button(page, "Move").click()
        await held.wait()
        await page.get_by_label("Only this member posts").fill("scout")
        await page.get_by_label("Subscribing").select_option("mandatory")
        await button(page, "Save").click()
    await expect(page.locator(f"#member-{scout.id}")).to_contain_text("owner")
    now = stored(world.admin, channel)
    assert (now.name, now.parent_agent_id, now.owner_account_id, now.mandatory_subscription) == (
        "roadmap",
        scout.id,
        scout.id,
        True,
    )

    await page.get_by_label("Hangs on the agent").fill("")
    await button(page, "Move").click()
    await eventually(lambda: not stored(world.admin, channel).parent_agent_id)


async def test_an_archived_channel_says_so_and_can_be_found_and_brought_back(console, world):
    channel = world.tree_channel("old", world.agent("lead"))
    page = await open_settings(console, world.admin, channel)
    await expect(button(page, "Leave")).to_have_count(0)
    await button(page, "Stop following the tree").click()
    await expect(button(page, "Leave")).to_be_visible()
    await button(page, "Archive").click()
    await page.get_by_role("link", name="Open", exact=True).click()
    await expect(page.locator("#thread")).to_be_visible()
    await expect(page.locator("#archived")).to_be_visible()
    await expect(page.locator("#composer")).to_have_count(0)

    await page.goto(console.url(world, "/channels"))
    await expect(page.get_by_text("No channels yet")).to_be_visible()
    await page.get_by_role("link", name="Archived").click()
    await expect(page.locator(f"#channel-{channel.id}")).to_be_visible()
    await console.audit(page)
    await page.locator("main").get_by_role("link", name="old").click()
    await page.get_by_role("link", name="Settings").click()
    await button(page, "Unarchive").click()
    await expect(page.locator("#archived")).to_have_count(0)
    assert not stored(world.admin, channel).archived


async def test_members_are_added_subscribed_and_removed_with_their_agents(console, world):
    scout, colleague = world.agent("scout"), world.user()
    theirs = world.agent("ops", owner=colleague)
    channel = world.channel("plans", [colleague])
    colleague.UpdateChannelMembers(channel_id=channel.id, add_member_handles=["ops"])
    page = await console.open(world.admin, f"/channels/{channel.id}?panel=members")
    page.on("dialog", lambda dialog: dialog.accept())
    await page.get_by_label("Add people or agents").fill("@scout,")
    await page.keyboard.press("Enter")
    row = page.locator(f"#member-{scout.id}")
    await expect(button(row, "Unsubscribe")).to_be_visible()

    await page.get_by_role("link", name="Manage them").click()
    await page.get_by_label("Attention of scout").select_option("mentions")
    await button(row, "Unsubscribe").click()
    await expect(button(row, "Subscribe")).to_be_visible()
    (account,) = [each for each in world.admin.ListAccounts().accounts if each.id == scout.id]
    assert account.agent.mentions_only
    assert not stored(world.admin, channel).subscriber_account_ids

    await button(page.locator(f"#member-{colleague.id}"), "Remove").click()
    await expect(page.locator(f"#member-{theirs.id}")).to_have_count(0)
    assert set(stored(world.admin, channel).member_account_ids) == {world.admin.id, scout.id}


async def test_a_member_is_offered_only_what_they_may_do_and_leaves(console, world):
    colleague = world.user()
    world.agent("ops", owner=colleague)
    scout = world.agent("scout")
    channel = world.channel("plans", [colleague, scout])
    colleague.UpdateChannelMembers(channel_id=channel.id, add_member_handles=["ops"])
    page = await open_settings(console, colleague, channel)
    await expect(button(page, "Rename")).to_be_visible()
    await expect(page.get_by_label("Privacy")).to_have_count(0)

    world.admin.SetChannelAccess(channel=channel.id, private=True)
    buttons = page.locator("#settings").get_by_role("button")
    await expect(buttons).to_have_text(["Subscribe", "Subscribe", "Remove", "Leave"])
    await expect(page.get_by_label("Attention of")).to_have_count(1)

    await button(page, "Leave").click()
    await expect(page).to_have_url(re.compile("/channels$"))
    assert set(stored(world.admin, channel).member_account_ids) == {world.admin.id, scout.id}
    again = await page.request.post(
        console.url(world, f"/channels/{channel.id}/leave"), headers={"Origin": console.origin}
    )
    assert again.ok


async def test_the_creator_of_a_channel_keeps_its_access_list(console, world):
    person = world.user()
    lead = world.agent("lead", owner=person)
    reader = world.agent("reader", owner=person)
    channel = person.CreateChannel(name="plans").channel
    page = await open_settings(console, person, channel)
    await page.get_by_label("Privacy").select_option("private")
    await page.get_by_label("Agents", exact=True).fill("@lead")
    await page.get_by_label("Also the agents under them").check()
    await button(page, "Set rule").click()
    await expect(page.locator(f"#rule-{lead.id}")).to_contain_text("Cannot see it")
    await page.get_by_label("Agents", exact=True).fill("reader")
    await page.locator("[name=level]").select_option("read")
    await button(page, "Set rule").click()
    await expect(page.locator(f"#rule-{reader.id}")).to_contain_text("Can only read")
    await console.audit(page)

    access = person.GetChannelAccess(channel=channel.id).access
    assert access.private
    assert {(each.agent_account_id, each.level, each.subtree) for each in access.rules} == {
        (lead.id, channel_access_pb2.ACCESS_LEVEL_DENY, True),
        (reader.id, channel_access_pb2.ACCESS_LEVEL_READ, False),
    }
    await button(page.locator(f"#rule-{lead.id}"), "Clear").click()
    await expect(page.locator("#rules li")).to_have_count(1)


async def test_the_channels_that_compass_makes_offer_nothing_that_is_fixed(console, world):
    lead = world.agent("lead")
    world.agent("dev", lead)
    (coordination,) = named(world.admin, "lead-coordination")
    page = await open_settings(console, world.admin, coordination)
    await expect(page.locator("#member-rows li")).to_have_count(3)
    await expect(page.locator("#settings").get_by_role("button")).to_have_count(0)
    await page.goto(console.url(world, f"/channels/{lead.home_channel_id}/settings"))
    await expect(page.locator("#settings").get_by_role("button")).to_have_text(
        ["Add", re.compile("ubscribe")]
    )


async def test_one_person_starts_a_dm_with_their_agent_and_widens_it(console, world):
    scout, lead = world.agent("scout"), world.agent("lead")
    page = await console.open(world.admin, "/dms/new")
    await console.audit(page)
    await page.get_by_label("Find a person or an agent").fill("@Sco")
    await page.keyboard.press("Enter")
    await expect(button(page, "Message lead")).to_have_count(0)
    async with dropped(page, "**/dms"):
        await button(page, "Message scout").click()
    await expect(page.locator("#toasts")).to_contain_text("cannot be reached")
    await button(page, "Message scout").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("scout")
    (dm,) = [each for each in scout.ListChannels().channels if each.kind == pb.CHANNEL_KIND_DM]
    assert page.url.endswith(dm.id)

    await page.get_by_role("link", name="Settings").click()
    await page.get_by_label("Add people or agents").fill("lead")
    assert "dm--" not in await page.content()
    await page.get_by_label("Channel name").fill("trio")
    await button(page, "Add").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("#trio")
    assert lead.id in stored(world.admin, dm).subscriber_account_ids


async def test_a_dm_is_titled_by_a_peer_that_no_list_holds(console, world):
    world.agent("scout")
    dm = world.admin.OpenDM(peer_handle="scout").channel
    world.admin.RetireAgent(agent_handle="scout")
    reminder = world.admin.SchedulePost(
        post={"blocks": [{"text": "Later"}]}, delay_ms=3_600_000, reminder=True
    )
    page = await console.open(world.admin, f"/channels/{dm.id}")
    await expect(page.get_by_role("heading", level=1)).to_have_text("scout")
    await page.goto(console.url(world, f"/channels/{reminder.scheduled.message.channel_id}"))
    await expect(page.get_by_role("heading", level=1)).to_have_text("compass")


@in_browser
async def test_a_refused_channel_makes_no_space(console, world):
    page = await console.open(world.admin, "/fleet")

    for members, space, cause in ("nobody", "new", "'nobody'"), ("", "a/b", "slash"):
        fields = {"name": "plans", "place": "space", "space": space, "members": members}
        response = await page.request.post(
            console.url(world, "/channels"), form=fields, headers={"Origin": console.origin}
        )
        assert (response.status, cause in await response.text()) == (400, True)

    assert not [each for each in world.admin.ListChannelGroups().groups if each.visibility]


@in_browser
async def test_a_retired_agents_channels_are_found_under_their_own_names(console, world):
    world.agent("a--b")
    world.admin.OpenDM(peer_handle="a--b")
    world.admin.RetireAgent(agent_handle="a--b")

    page = await console.open(world.admin, "/channels?archived=yes")

    await expect(page.locator(".channels-name a")).to_have_text(["a--b", "a--b"])
