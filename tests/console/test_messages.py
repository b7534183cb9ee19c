"""What a message shows of itself: its state, its files, its trace, and its removal."""

import re

from playwright.async_api import expect

from tests.console.support import all_sent, in_browser
from tests.delivery.helpers import routed


async def use(page, message, role, name):
    shown = page.locator(f"#message-{message.id}")
    await shown.focus()
    await shown.get_by_role(role, name=name).click()


@in_browser
async def test_a_request_shows_what_came_of_it(console, world):
    admin, scout = world.admin, world.agent("scout")
    dm = admin.OpenDM(peer_handle="scout").channel
    page = await console.open(admin, f"/channels/{dm.id}")
    state = page.locator(".message-state").last

    async def request(text, within):
        await page.locator("#extras-toggle").click()
        await page.get_by_label("Request an answer within").fill(within)
        await page.locator("#draft").fill(text)
        await page.keyboard.press("Enter")
        await all_sent(page.locator("#draft"))
        await expect(page.locator("#history .prose").last).to_have_text(text)
        return admin.ListMessages(channel_id=dm.id, limit=1).messages[0]

    asked = await request("Map it", "1h")
    await expect(state).to_contain_text(re.compile(r"Request waiting\s+Deadline"))
    scout.fetch(wait_ms=20_000)
    answer = scout.post(dm, "Mapped", reply_to_message_id=asked.id, finish=True)
    await expect(state).to_contain_text("Request answered")
    await page.get_by_role("link", name="See the answer").click()
    await expect(page.locator(f"#message-{answer.id}")).to_be_focused()

    asked = await request("Break it", "1h")
    scout.fetch(wait_ms=20_000)
    scout.Reject(message_ids=[asked.id], reason="No hammer")
    await expect(state).to_contain_text(re.compile(r"Request failed.*No hammer", re.S))

    asked = await request("Hurry", "0.5s")
    await expect(state).to_contain_text("Request expired")
    late = scout.post(dm, "Done now", reply_to_message_id=asked.id)
    await expect(page.locator(f"#message-{late.id} .badge")).to_have_text("late")
    await expect(state).to_contain_text("Request expired")
    await console.audit(page)


@in_browser
async def test_a_job_shows_who_has_it(console, world):
    admin, worker = world.admin, world.agent("w1")
    queue = admin.CreateChannel(name="jobs", queue=True, member_handles=["w1"]).channel
    admin.UpdateChannelMembers(channel_id=queue.id, subscribe_handles=["w1"])
    job = admin.post(queue, "Test the parser")
    page = await console.open(admin, f"/channels/{queue.id}")
    state = page.locator(".message-state")

    await expect(state).to_have_text("Job waiting for a worker")
    worker.fetch(wait_ms=20_000)
    await expect(state).to_have_text("Job running w1")
    worker.post(queue, "Green", reply_to_message_id=job.id, finish=True)
    await expect(state).to_have_text("Job done w1")


@in_browser
async def test_a_download_is_never_a_page_and_is_only_for_participants(console, world):
    channel, content = world.channel("plans"), b"<script>document.title = 'ran'</script>"
    file_id = world.admin.WriteFile(data=content).file_id
    file = {"id": file_id, "name": '../a"; b=é.html', "size": len(content)}
    world.admin.PostMessage(channel_id=channel.id, blocks=[{"file": file}])
    url = console.url(world, f"/files/{file_id}")

    response = await (await console.open(world.admin)).request.get(url)

    assert await response.body() == content
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["x-content-type-options"] == "nosniff"
    assert response.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert response.headers["content-disposition"] == (
        "attachment; filename=\".._a__ b__.html\"; filename*=UTF-8''.._a%22%3B%20b%3D%C3%A9.html"
    )
    assert (await (await console.open(world.user())).request.get(url)).status == 404


@in_browser
async def test_receipts_tell_a_steer_and_redaction_tells_who_had_it(console, world):
    member, lead, ops = world.user(), world.agent("lead"), world.agent("ops")
    channel = world.channel("plans", members=[member], subscribe=[lead, ops])
    theirs = world.admin.post(channel, "Hello")
    secret = member.post(channel, f"@{lead.ref} the password is tulip")
    routed(world)
    lead.Ack(message_ids=[each.message.id for each in lead.fetch(wait_ms=20_000).deliveries])
    page = await console.open(member, f"/channels/{channel.id}")

    await use(page, secret, "link", "Receipts")
    await expect(page.locator(f"#receipt-{lead.id}")).to_contain_text("Steered")
    await expect(page.locator(f"#receipt-{ops.id}")).not_to_contain_text("Steered")

    await expect(page.locator(f"#message-{theirs.id} [aria-label=Redact]")).to_have_count(0)
    page.once("dialog", lambda dialog: dialog.accept())
    await use(page, secret, "button", "Redact")
    await expect(page.get_by_role("dialog")).to_contain_text(f"had been handed to @{lead.ref}.")
    await page.get_by_role("button", name="Done").click()
    await expect(page.locator(".redacted")).to_contain_text(f"Redacted by {member.handle}")
    assert "tulip" not in await page.content()


@in_browser
async def test_a_trace_is_a_timeline_and_no_page_gives_a_dms_internal_name(console, world):
    admin, lead, qa = world.admin, world.agent("lead"), world.agent("qa")
    channel = world.channel("build", subscribe=[lead])
    dm = lead.OpenDM(peer_handle="qa").channel
    first = admin.post(channel, "Ship it")
    lead.fetch(wait_ms=20_000)
    lead.BeginTurn(message_ids=[first.id])
    second = lead.post(dm, "Run the tests", reply_to_message_id=first.id)
    qa.fetch(wait_ms=20_000)
    qa.BeginTurn(message_ids=[second.id])
    third = qa.post(dm, "Green", reply_to_message_id=second.id)
    routed(world)
    admin.RetireAgent(agent_handle="qa")
    page = await console.open(admin, f"/channels/{dm.id}")
    steps = page.locator(".trace li")

    await use(page, third, "link", "Trace")
    await expect(steps).to_have_count(1)
    await page.get_by_role("link", name="From the start").click()
    await expect(steps.get_by_role("link")).to_have_text(["Ship it", "Run the tests", "Green"])
    await expect(steps.last).to_have_attribute("aria-level", "3")
    await expect(steps.last).to_contain_text(re.compile(r"in a DM.*Waited .*, worked ", re.S))
    ends = [float((await e.get_attribute("cx"))[:-1]) for e in await steps.locator("circle").all()]
    assert 0 == ends[0] < ends[1] < ends[2] == 100
    assert "dm--" not in await page.locator("main").inner_html()
    await console.audit(page)

    await page.goto(console.url(world, f"/search?q=green&channel={dm.id}"))
    await expect(page.locator(".message")).to_have_count(1)
    assert "dm--" not in await page.locator("main").inner_html()
