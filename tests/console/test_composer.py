"""Writing in a channel: what is typed goes out once, to the right place, and is never lost."""

import asyncio
import os
import re
from datetime import UTC, datetime

from playwright.async_api import expect

from compass_client import answers_of, ask, question
from tests.console.network import delayed, dropped
from tests.console.support import all_sent, in_browser

POSTS = "**/messages"


def texts(page):
    return page.locator("#history .prose")


def stored(person, channel):
    return person.ListMessages(channel_id=channel.id).messages[::-1]


def words(person, channel):
    return [each.blocks[0].text for each in stored(person, channel)]


def tab(page, name):
    return page.locator("#topics").get_by_role("link", name=name, exact=True)


async def open_tab(page, name):
    await tab(page, name).click()
    await expect(tab(page, name)).to_have_attribute("aria-current", "page")


async def say(page, text):
    await page.locator("#draft").focus()
    await page.keyboard.type(text)
    await page.keyboard.press("Enter")


@in_browser
async def test_messages_sent_while_one_is_saving_go_once_each_and_in_order(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    box = page.locator("#draft")

    async with delayed(page, POSTS) as held:
        await say(page, "one")
        await held.wait()
        await page.keyboard.press("Enter")
        await say(page, "two")
        await page.keyboard.type("thr")
    await expect(texts(page)).to_have_text(["one", "two"])
    await expect(box).to_have_value("thr")

    async with dropped(page, POSTS):
        await say(page, "ee")
    await expect(page.locator("#composer .error")).to_contain_text("cannot be reached")
    await page.reload()
    await expect(box).to_have_value("three")
    await box.press("Enter")
    await all_sent(box)

    async with delayed(page, POSTS) as held:
        await say(page, "four")
        await held.wait()
        await page.get_by_role("link", name="Search this channel").click()
        await expect(box).to_have_count(0)
    await page.go_back()
    await expect(texts(page)).to_have_count(4)
    await all_sent(box)
    assert words(world.admin, channel) == ["one", "two", "three", "four"]


@in_browser
async def test_a_refused_message_comes_back_even_if_it_was_typed_over(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    box = page.locator("#draft")
    await page.locator("#extras-toggle").click()
    await page.get_by_label("Expire after").fill("soon")

    async with delayed(page, POSTS) as held:
        await say(page, "one")
        await held.wait()
        await box.fill("two")
        await box.press("Enter")

    await expect(page.locator("#composer .error")).to_contain_text("'soon' is not a span")
    await expect(box).to_have_value("one\ntwo")
    assert words(world.admin, channel) == []


@in_browser
async def test_what_is_typed_over_a_message_on_its_way_stays_whole(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    box = page.locator("#draft")

    async with delayed(page, POSTS) as held:
        await say(page, "ok")
        await held.wait()
        await box.fill("ok then")
        await box.press("Enter")
        await box.fill("ok then, go")

    await expect(texts(page)).to_have_text(["ok", "ok then"])
    await expect(page.locator("#composer")).not_to_contain_text("Sending")
    await expect(box).to_have_value("ok then, go")


@in_browser
async def test_a_message_whose_answer_is_lost_stays_apart_from_the_next(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    box, outbox = page.locator("#draft"), page.locator(".outbox p")
    arrived = asyncio.Queue()
    await page.route(POSTS, arrived.put)

    await say(page, "deploy now")
    await say(page, "then test")
    await page.keyboard.type("and")
    await (route := await arrived.get()).fetch()
    await route.abort()
    await page.unroute(POSTS)

    await expect(outbox).to_have_text(["Not sent: deploy now", "Not sent: then test"])
    await expect(box).to_have_value("and")
    await console.audit(page)
    await say(page, " rest")
    await expect(outbox).to_have_count(0)
    assert words(world.admin, channel) == ["deploy now", "then test", "and rest"]


@in_browser
async def test_a_message_on_its_way_outlasts_a_visit_elsewhere_and_a_reload(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    box = page.locator("#draft")

    async with delayed(page, POSTS) as held:
        await say(page, "once")
        await held.wait()
        await page.get_by_role("link", name="Inbox").click()
        await expect(box).to_have_count(0)
        await page.go_back()
        await say(page, "twice")
    await expect(texts(page)).to_have_text(["once", "twice"])

    page.on("dialog", lambda warning: warning.accept())
    await page.route(POSTS, lambda _never_answered: None)
    await say(page, "thrice")
    await page.reload()
    await expect(box).to_have_value("thrice")


@in_browser
async def test_words_that_were_given_up_after_a_lost_answer_can_be_said_again(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}")
    async with dropped(page, POSTS):
        await say(page, "continue")
    await expect(page.locator("#draft")).to_have_value("continue")

    await page.locator("#draft").clear()
    await say(page, "continue")

    await expect(texts(page)).to_have_text(["continue", "continue"])


@in_browser
async def test_the_topic_box_and_a_draft_follow_a_rename_and_a_merge(console, world):
    admin, channel = world.admin, world.channel("plans")
    admin.post(channel, "Pay", topic_name="pay", create_topic=True)
    page = await console.open(admin, f"/channels/{channel.id}")
    await page.locator("[name=topic]").fill("plan")
    await say(page, "One")
    await open_tab(page, "plan")
    topic_id = stored(admin, channel)[-1].topic_id

    admin.UpdateTopic(topic_id=topic_id, name="scheme")
    await open_tab(page, "All topics")
    await expect(page.locator("[name=topic]")).to_have_value("scheme")

    await open_tab(page, "scheme")
    await page.locator("#draft").fill("Half a thought")
    await page.get_by_role("button", name="Rename this topic").click()
    await page.get_by_role("dialog").get_by_label("Name").fill("pay")
    await page.get_by_role("button", name="Save").click()
    await expect(tab(page, "pay")).to_have_attribute("aria-current", "page")
    await expect(page.locator("#draft")).to_have_value("Half a thought")


@in_browser
async def test_drafts_and_posts_keep_to_their_topics(console, world):
    admin, channel = world.admin, world.channel("plans")
    pay = admin.post(channel, "Pay", topic_name="pay", create_topic=True).topic_id
    admin.post(channel, "Hire", topic_name="hiring", create_topic=True)
    page = await console.open(admin, f"/channels/{channel.id}?topic={pay}")
    box, topic = page.locator("#draft"), page.locator("[name=topic]")

    await box.fill("Raise")
    await open_tab(page, "hiring")
    await expect(box).to_have_value("")
    await open_tab(page, "pay")
    await expect(box).to_have_value("Raise")

    admin.UpdateTopic(topic_id=pay, name="wages")
    await box.press("Enter")
    await expect(texts(page)).to_have_text(["Pay", "Raise"])
    await expect(topic).to_have_attribute("placeholder", "wages")

    await topic.fill("bonus")
    async with delayed(page, POSTS) as held:
        await say(page, "Ten percent")
        await held.wait()
        await page.keyboard.type("And")
    await expect(tab(page, "bonus")).to_have_attribute("aria-current", "page")
    await expect(texts(page)).to_have_text(["Ten percent"])
    await expect(box).to_have_value("And")
    await expect(box).to_be_focused()

    await open_tab(page, "wages")
    await expect(topic).to_have_value("")
    await expect(box).to_have_value("")
    await page.get_by_role("button", name="Rename this topic").click()
    await page.get_by_role("dialog").get_by_role("textbox").fill("hiring")
    await page.keyboard.press("Enter")
    await expect(texts(page)).to_have_text(["Pay", "Hire", "Raise"])
    await expect(page.locator("#topics a")).to_have_text(["All topics", "bonus", "hiring"])


@in_browser
async def test_an_ask_keeps_its_wording_and_takes_an_option_or_a_text(console, world):
    lead = world.agent("lead")
    asking = ask(
        question("Deploy **now**?\nOr wait:\n\n- an hour", ["Yes", "No"]),
        question("Where?", ["East", "West"]),
    )
    asked = lead.PostMessage(channel_id=lead.home_channel_id, blocks=[asking]).message
    page = await console.open(world.admin, f"/channels/{lead.home_channel_id}")
    own = page.get_by_label("Your own answer")
    await expect(page.locator(".question strong")).to_have_text("now")
    await expect(page.locator(".question br")).to_have_count(1)
    await expect(page.locator(".question li")).to_have_text("an hour")

    await page.get_by_role("radio", name="Yes").check()
    await own.first.fill("After lunch")
    await expect(page.get_by_role("radio", name="Yes")).not_to_be_checked()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("radio", name="East")).to_be_focused()
    await own.last.fill("North")
    await page.get_by_role("radio", name="West").check()
    await console.audit(page)

    await page.goto(console.url(world, "/"))
    await expect(own.first).to_have_value("After lunch")
    await page.get_by_role("button", name="Answer").click()
    await expect(own).to_have_count(0)
    answered = lead.GetMessage(message_id=asked.id).message
    assert list(answers_of(answered).values()) == [["After lunch"], ["West"]]

    repeat = await page.request.post(
        console.url(world, f"/messages/{asked.id}/answer"),
        form={"ask": answered.blocks[0].ask.ask_id, "text-0": "After lunch", "option-1": "2"},
        headers={"Origin": console.origin},
    )
    assert repeat.ok


@in_browser
async def test_a_reply_names_its_message_and_goes_to_that_topic(console, world):
    channel = world.channel("plans")
    first = world.admin.post(channel, "Who pays?", topic_name="pay", create_topic=True)
    page = await console.open(world.admin, f"/channels/{channel.id}")

    await texts(page).hover()
    await page.get_by_role("button", name="Reply", exact=True).click()
    await page.reload()
    await expect(page.get_by_label("Replying to")).to_have_value(re.compile(r": Who pays\?$"))
    await say(page, "We do")
    await expect(page.get_by_label("Replying to")).to_be_hidden()
    await say(page, "Lunch?")
    await expect(texts(page)).to_have_count(3)

    _, reply, other = stored(world.admin, channel)
    assert (reply.reply_to_message_id, reply.topic_id) == (first.id, first.topic_id)
    assert (other.reply_to_message_id, other.topic_id == first.topic_id) == ("", False)
    await page.get_by_role("link", name="In reply to").click()
    await expect(page.locator(f"#message-{first.id}")).to_be_focused()


@in_browser
async def test_a_post_can_wait_for_its_time_and_expire(console, world):
    channel = world.channel("plans")
    page = await console.open(world.admin, f"/channels/{channel.id}", timezone_id="Asia/Tokyo")
    options, box = page.locator("#extras-toggle"), page.locator("#draft")

    await options.click()
    await expect(page.get_by_label("Request an answer within")).to_have_count(0)
    await page.get_by_label("Or send at").fill("2020-01-31T18:00")
    await say(page, "At six")
    await expect(page.locator("#composer .error")).to_contain_text("has passed")
    year = datetime.now(UTC).year + 1
    await page.get_by_label("Or send at").fill(f"{year}-01-31T18:00")
    await box.press("Enter")
    await all_sent(box)
    (waiting,) = world.admin.ListScheduledPosts().scheduled
    assert waiting.message.at_unix_ms == datetime(year, 1, 31, 9, tzinfo=UTC).timestamp() * 1_000

    await options.click()
    await page.get_by_label("Send after").fill("0.2s")
    await page.get_by_label("Expire after").fill("1h 30m")
    await options.click()
    await expect(page.locator("#extras-count")).to_have_text("2")
    await say(page, "Soon")
    await expect(page.locator(".message-state")).to_contain_text("Expires")
    await expect(page.locator("#extras-count")).to_be_hidden()
    (posted,) = stored(world.admin, channel)
    assert abs(posted.deadline_unix_ms - posted.at_unix_ms - 5_400_000) < 60_000


@in_browser
async def test_data_and_files_go_out_once_and_come_back_whole(console, world, tmp_path):
    channel = world.channel("plans")
    (dump := tmp_path / 'dump "é".bin').write_bytes(os.urandom(2_500_000))
    page = await console.open(world.admin, f"/channels/{channel.id}")
    data, send = page.get_by_label("Data, as JSON"), page.get_by_role("button", name="Send")

    await page.locator("#extras-toggle").click()
    await data.fill("{id: 1}")
    await page.get_by_label("Files", exact=True).set_input_files(dump)
    await send.click()
    await expect(page.locator("#composer .error")).to_contain_text("not JSON")
    await data.fill('{"id": 9223372036854775807}')
    # Not `dropped`, since Playwright passes a request on without its files' bytes.
    await page.evaluate(
        """() => {
          const real = fetch;
          window.fetch = async (url, options) => {
            const response = await real(url, options);
            if (options?.method !== "POST") return response;
            window.fetch = real;
            throw new TypeError("Lost");
          };
        }"""
    )
    await send.click()
    await expect(page.locator("#composer .error")).to_contain_text("cannot be reached")
    await send.click()
    await expect(data).to_be_hidden()

    assert len(stored(world.admin, channel)) == 1
    await expect(page.locator(".message-data code")).to_have_text('{ "id": 9223372036854775807 }')
    async with page.expect_download() as downloading:
        await page.get_by_role("link", name='dump "é".bin').click()
    download = await downloading.value
    assert download.suggested_filename == "dump _é_.bin"
    assert (await download.path()).read_bytes() == dump.read_bytes()
