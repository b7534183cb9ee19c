import json
import time

from playwright.async_api import expect

from compass.v1 import identity_pb2 as pb
from tests.console.agent_support import accept_confirmations, posts_of
from tests.console.support import in_browser
from tests.support.errors import refused
from tests.support.waiting import eventually
from tests.support.world import Actor


@in_browser
async def test_a_key_is_shown_once_works_and_can_be_revoked(console, world, web):
    page = await console.open(world.admin, "/agents")
    accept_confirmations(page)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    await page.locator("main").get_by_role("link", name="New agent").click()
    await page.get_by_label("Handle").fill("not a handle")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("handle")
    await page.get_by_label("Handle").fill(" @scout ")
    await page.keyboard.press("Enter")

    await page.get_by_role("button", name="Create key").click()
    await page.get_by_label("Expires").select_option("In 7 days")
    async with page.expect_response("**/keys") as answer:
        await page.get_by_role("button", name="Create", exact=True).click()

    shown = page.locator("#new-key pre")
    await expect(shown).to_have_count(4)
    secret, _, _, configuration = await shown.all_text_contents()
    assert json.loads(configuration)["mcpServers"]["compass"] == {
        "type": "http",
        "url": web.url,
        "headers": {"Authorization": f"Bearer {secret}"},
    }
    assert (await answer.value).headers["cache-control"] == "no-store"
    (access,) = Actor(world, secret).GetCurrentIdentity().workspaces
    assert (access.slug, access.level) == (world.slug, pb.GRANT_LEVEL_WRITE)
    (key,) = world.admin.ListKeys(agent_handle="scout").keys
    assert round((key.expires_at_unix_ms / 1_000 - time.time()) / 3_600) == 7 * 24

    # As over plain HTTP beyond loopback.
    await page.context.grant_permissions(["clipboard-read"])
    await page.evaluate("window.kept = navigator.clipboard; delete Navigator.prototype.clipboard")
    await page.get_by_role("button", name="Copy key").click()
    assert await page.evaluate("kept.readText()") == secret

    await page.get_by_role("button", name="Done").click()
    await expect(shown).to_have_count(0)
    await expect(page.locator("#keys")).to_contain_text(key.prefix)
    assert secret not in await page.content() + " ".join(urls) + web.log()

    await page.get_by_role("button", name="Suspend").click()
    await expect(page.locator("#suspended")).to_be_visible()
    await expect(page.locator("#keys .badge")).to_have_text("Suspended")
    assert world.admin.ListMyAgents().agents[0].suspended
    await page.get_by_role("button", name="End suspension").click()
    await expect(page.locator("#suspended")).to_have_count(0)
    await expect(page.locator("#keys .badge")).to_have_text("Active")

    await page.get_by_role("button", name="Revoke").click()
    await expect(page.locator("#keys")).to_contain_text("Revoked")
    assert world.admin.ListKeys(agent_handle="scout").keys[0].revoked_at_unix_ms


@in_browser
async def test_only_an_admin_sees_everybodys_agents_and_grants_access(console, world):
    member = world.user()
    world.agent("private")
    member.RegisterAgent(handle="helper", display_name="<script>alert(1)</script>")
    theirs = await console.open(member, "/workspace/agents")
    await expect(theirs.locator("main tbody tr")).to_contain_text(["<script>alert(1)</script>"])
    await expect(theirs.locator("main tbody tr")).to_have_count(1)
    await expect(theirs.locator("main tbody select")).to_have_count(0)
    await theirs.locator("main").get_by_role("link", name="helper").click()
    await expect(theirs.locator("#grants")).to_contain_text("Ask an admin")

    admins = await console.open(world.admin, "/workspace/agents")
    await admins.get_by_label(f"Access of {member.handle}/helper").select_option("Read")

    await expect(theirs.locator("#grants")).to_contain_text(world.admin.handle)
    assert member.ListMyAgents().agents[0].grants[0].level == pb.GRANT_LEVEL_READ
    assert (await theirs.goto(console.url(world, "/agents/private"))).status == 404


@in_browser
async def test_agents_and_their_activity_are_filtered_and_paged(console, world):
    busy = world.agent("busy")
    with refused("NOT_FOUND"):
        busy.UpdateTask(task_id="1", title="first of all")
    for number in range(50):
        world.admin.RegisterAgent(handle=f"worker-{number:02}")
        busy.CreateTask(title="one more")
    await eventually(lambda: len(world.admin.ListActivity().entries) == 51)
    page = await console.open(world.admin, "/agents")
    rows = page.locator("main tbody tr")

    await expect(rows).to_have_count(50)
    await page.get_by_role("link", name="Next").click()
    await expect(rows).to_contain_text(["worker-49"])
    await page.get_by_label("Filter by name").fill("WORKER-1")
    await page.keyboard.press("Enter")
    await expect(rows).to_have_count(10)
    await page.goto(console.url(world, "/workspace/agents?state=write"))
    await expect(rows).to_have_count(1)

    await rows.get_by_role("link", name="Activity").click()
    await expect(rows).to_have_count(50)
    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_have_count(1)
    await expect(rows).to_contain_text("UpdateTask Refused not found")


@in_browser
async def test_arrow_keys_on_access_save_the_final_choice_once(console, world):
    world.admin.RegisterAgent(handle="scout")
    page = await console.open(world.admin, "/workspace/agents")
    sent = posts_of(page)

    await page.get_by_label("Access of").focus()
    for key in "ArrowDown", "ArrowDown", "Tab":
        await page.keyboard.press(key)

    await expect(page.locator("main tbody .badge")).to_have_text("offline")
    assert [each["level"] for each in sent] == ["write"]
    assert world.admin.ListMyAgents().agents[0].grants[0].level == pb.GRANT_LEVEL_WRITE
