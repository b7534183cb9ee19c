"""The sidebar and the channel view, in a browser."""

import asyncio
from contextlib import suppress

from playwright.async_api import expect

from compass_client import answers_of, ask, question
from tests.console.support import all_sent, in_browser
from tests.delivery.helpers import routed


def row(page, subject_id):
    return page.locator(f'.tree-row[data-id="{subject_id}"]')


async def opened(console, person, path):
    """With its stream up, so that what changes afterwards can only arrive live."""
    page = await console.open(person, path)
    await expect(page.locator(".tree-row").first).to_be_visible()
    return page


@in_browser
async def test_posts_arrive_live_stay_text_and_show_their_receipts(console, world):
    lead = world.agent("lead")
    channel = world.tree_channel("release", lead)
    page = await opened(console, world.admin, f"/channels/{channel.id}")
    box, texts = page.get_by_label("Message", exact=True), page.locator("#history .prose")
    await box.press_sequentially("@nobody go, @le")
    await expect(page.get_by_role("option", name="@lead")).to_be_visible()

    streamed = lead.post(channel, "Work", streaming=True)
    await expect(texts).to_have_text(["Work"])
    hostile = "<script>document.title = 'owned'</script> <img src=x onerror=alert(1)>"
    lead.UpdateMessage(message_id=streamed.id, blocks=[{"text": hostile}], final=True)
    await expect(texts).to_have_text([hostile])
    await expect(page.locator("#history :is(script, img)")).to_have_count(0)

    # The draft, the focus and the completion have outlived the updates.
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await expect(texts).to_have_text([hostile, "@nobody go, @lead"])
    await expect(page.locator(".toast")).to_contain_text("@nobody steered nobody")
    await expect(page.locator(".mention")).to_have_text("@lead")
    await all_sent(box)

    await texts.last.click()
    await page.get_by_role("link", name="Receipts").click()
    await expect(page.locator(f"#receipt-{lead.id} .badge")).to_have_text("offline")


@in_browser
async def test_the_sidebar_follows_creations_moves_and_joins(console, world):
    lead, ops = world.agent("lead"), world.agent("ops")
    colleague = world.user()
    theirs = world.agent("scout", owner=colleague)
    page = await opened(console, world.admin, "/")

    coder = world.agent("coder", parent=lead)
    channel = world.tree_channel("release", lead)
    await expect(row(page, coder.id)).to_have_attribute("data-parent", lead.id)
    await expect(row(page, channel.id)).to_have_attribute("data-parent", lead.id)

    world.admin.ReparentAgent(agent_handle="coder", new_parent_handle="ops")
    world.admin.ReparentChannel(channel_id=channel.id, new_parent_agent_handle="ops")
    await expect(row(page, coder.id)).to_have_attribute("data-parent", ops.id)
    await expect(row(page, channel.id)).to_have_attribute("data-parent", ops.id)

    coder.BeginTurn()
    await expect(row(page, coder.id)).to_have_attribute("data-presence", "working")

    group = colleague.CreateChannelGroup(name="town", visibility=1).group
    square = colleague.CreateChannel(name="square", group_id=group.id, member_handles=["scout"])
    await row(page, "browse").click()
    await row(page, square.channel.id).click()
    await page.get_by_role("button", name="Join").click()
    await expect(row(page, square.channel.id)).to_have_attribute("data-parent", group.id)
    await expect(row(page, theirs.id)).to_contain_text(theirs.ref)

    await page.keyboard.press("/")
    await page.keyboard.type("scou")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text(theirs.ref)
    current = page.locator(".tree-row[aria-current]")
    await expect(current).to_have_attribute("data-id", theirs.id)
    # That page's path ends in the id of a band.
    await page.get_by_role("link", name="My agents").click()
    await expect(current).to_have_count(0)


@in_browser
async def test_a_narrow_window_keeps_the_latest_message_and_the_filter_in_reach(console, world):
    lead = world.agent("lead")
    lead.post(lead.home_channel_id, "Long.\n\n" * 60 + "The end.")
    page = await opened(console, world.admin, f"/channels/{lead.home_channel_id}")

    await page.set_viewport_size({"width": 390, "height": 400})

    await expect(page.locator("#history").get_by_text("The end.")).to_be_in_viewport()
    await expect(page.locator("#rail")).to_be_hidden()
    await page.keyboard.press("/")
    await expect(page.locator("#tree-filter")).to_be_focused()


@in_browser
async def test_a_draft_keeps_its_topic_and_is_only_its_authors(console, world):
    colleague = world.user()
    path = f"/channels/{world.channel('plans', members=[colleague]).id}"
    page = await console.open(world.admin, path)
    box, topic = page.locator("#draft"), page.locator("[name=topic]")
    await topic.fill("pay")
    await box.fill("Not for you")

    await page.reload()
    await expect(box).to_have_value("Not for you")
    await expect(topic).to_have_value("pay")

    await page.goto("about:blank")  # A page whose session ends reloads itself, and would race.
    await console.sign_in(page, colleague, path)
    await expect(row(page, "root")).to_be_visible()
    await all_sent(box)


@in_browser
async def test_an_agents_workspace_answers_an_ask_retries_and_pauses(console, world):
    lead = world.agent("lead")
    poison = world.admin.post(lead.home_channel_id, "poison")
    routed(world)
    lead.Reject(message_ids=[poison.id], reason="Cannot parse it")
    # The option with the id "2" is not the one labelled "2".
    replicas = ask(question("How many replicas?", ["2", "3"]))
    asked = lead.PostMessage(channel_id=lead.home_channel_id, blocks=[replicas]).message
    page = await opened(console, world.admin, f"/agent/{lead.id}")

    await page.get_by_role("button", name="Answer").click()
    await expect(page.locator(".ask .error")).to_contain_text("Nothing is answered")
    await page.get_by_role("radio", name="3").check()
    await page.get_by_role("button", name="Answer").click()
    await expect(page.locator(".ask .given")).to_have_text("3")
    await expect(page.locator(f"#message-{asked.id}")).to_be_focused()
    assert answers_of(lead.GetMessage(message_id=asked.id).message) == {"How many replicas?": ["3"]}

    await expect(page.locator("#parked")).to_contain_text("Cannot parse it")
    await page.get_by_role("button", name="Retry").click()
    await expect(page.locator("#backlog")).to_contain_text("poison")
    await page.get_by_role("button", name="Pause").click()
    await expect(row(page, lead.id)).to_have_attribute("data-presence", "paused")


class Link:
    """A relay in front of the web node, which a test can cut."""

    def __init__(self, port):
        self.is_up = True
        self._port = port
        self._ends = []

    async def relay(self, reader, writer):
        if not self.is_up:
            return writer.close()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._ends += [writer, far_writer]
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        return None

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    def cut(self):
        self.is_up = False
        for end in self._ends:
            end.close()


@in_browser
async def test_a_lost_connection_shows_and_recovers_with_nothing_missing(console, world, web):
    lead = world.agent("lead")
    channel = world.tree_channel("release", lead)
    link = Link(web.web_port)
    async with await asyncio.start_server(link.relay, "127.0.0.1", 0) as server:
        console.origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        page = await opened(console, world.admin, f"/channels/{channel.id}")
        banner, texts = page.get_by_text("Connection lost"), page.locator("#history .prose")

        link.cut()
        await expect(banner).to_be_visible()
        missed = [lead.post(channel, f"Post {number}").blocks[0].text for number in range(60)]
        coder = world.agent("coder", parent=lead)
        await page.locator("#draft").fill("Anyone?")
        await page.keyboard.press("Enter")
        await expect(page.locator("#composer .error")).to_contain_text("cannot be reached")
        link.is_up = True

        await expect(banner).to_be_hidden()
        await expect(row(page, coder.id)).to_be_visible()
        await expect(texts).to_have_text(missed[10:])
        await page.get_by_role("link", name="Earlier messages").click()
        await expect(texts).to_have_text(missed)
        await page.get_by_role("button", name="Send").click()
        await expect(texts.last).to_have_text("Anyone?")
        link.cut()
