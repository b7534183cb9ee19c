from playwright.async_api import expect

from compass.v1 import task_pb2 as pb
from tests.console.support import in_browser


async def pick(page, purpose, typed):
    await page.locator(f"#picker-{purpose}-button").press("Enter")
    await page.keyboard.type(typed)
    await page.keyboard.press("Enter")


@in_browser
async def test_an_assignment_shows_alike_in_every_view_and_live(console, world):
    scout = world.agent("scout")
    world.agent("a-scout")
    world.admin.CreateTask(title="Map the coast", milestone="v1")
    board = await console.open(world.admin, "/tasks")
    page = await board.context.new_page()
    await page.goto(console.url(world, "/tasks/1"))

    await pick(page, "assign", "@Scout")

    on_board = board.locator("#task-1 .task-assignee")
    await expect(on_board).to_have_text(f"scout @{world.admin.handle}")
    await expect(on_board.get_by_role("img", name="agent")).to_be_visible()
    assert scout.ListTasks(assigned_to_me=True).tasks[0].number == 1

    world.admin.SetAgentSuspended(agent_handle="scout", suspended=True)
    in_detail = page.locator(".task-chosen .task-assignee")
    await expect(on_board).to_contain_text("Unavailable")
    await expect(in_detail).to_contain_text("Unavailable")
    markup = await in_detail.inner_html()
    for view in "Roadmap", "List", "Board":
        await board.get_by_role("link", name=view, exact=True).click()
        await expect(board.locator("main .tabs [aria-current]")).to_have_text(view)
        assert await on_board.inner_html() == markup

    await page.locator("#picker-assign-button").click()
    await expect(page.locator(f"button[value='{scout.ref}']")).to_be_disabled()
    await page.locator(".task-choices").get_by_text("Unassigned").click()
    await expect(on_board).to_have_text("Unassigned")


@in_browser
async def test_tasks_are_created_dragged_filtered_and_counted_by_milestone(console, world):
    member = world.user()
    world.admin.CreateTask(title="Later", milestone="v10")
    world.admin.CreateTask(title="Sooner", milestone="V2")
    page = await console.open(member, "/tasks")

    await page.get_by_role("button", name="New task").click()
    await page.get_by_label("Title").fill("<b>Mine</b>")
    await page.get_by_label("Milestone").fill("v2")
    await pick(page, "draft", member.handle)
    await expect(page.locator("#picker-draft-button")).to_contain_text(member.handle)
    await page.get_by_role("button", name="Create", exact=True).click()
    await page.locator("#task-3").drag_to(page.get_by_role("region", name="Done"))

    await expect(page.get_by_role("region", name="Done")).to_contain_text("<b>Mine</b>")
    await expect(page.locator("#task-3").get_by_role("img", name="person")).to_be_visible()
    await page.get_by_role("link", name="Roadmap").click()
    await expect(page.locator(".panel-header")).to_have_text(["V2 1 of 2 done", "v10 0 of 1 done"])
    await pick(page, "filter", member.handle)
    await expect(page.locator(".task-rows .task-title")).to_have_text(["<b>Mine</b>"])
    await page.goto(console.url(world, "/tasks/list?assignee=-&status=To+do"))
    await expect(page.locator(".task-rows .task-title")).to_have_text(["Sooner", "Later"])


@in_browser
async def test_an_edit_keeps_what_an_agent_changed_meanwhile(console, world):
    scout = world.agent("scout")
    world.admin.CreateTask(title="Draft", description="\nOne\nTwo")
    page = await console.open(world.admin, "/tasks/1")
    await page.get_by_role("button", name="Edit", exact=True).click()
    await page.get_by_label("Title").fill("Final")
    scout.UpdateTask(task_id="1", description="Three")
    scout.AddTaskComment(task_id="1", body="<script>x()</script>", kind=pb.TASK_COMMENT_KIND_PLAN)
    await expect(page.locator(".task-comment.plan")).to_contain_text("<script>x()</script>")

    await page.get_by_role("button", name="Save").click()
    await expect(page.locator(".task-heading")).to_have_text("Final")
    await page.get_by_label("Status").select_option("In progress")
    await page.get_by_label("Comment or plan").fill("Go ahaed")
    await page.get_by_role("button", name="Comment", exact=True).click()
    await page.get_by_role("button", name="Edit this comment").click()
    await page.get_by_label("Text").fill("Go **ahead**")
    await page.get_by_role("button", name="Save").click()

    await expect(page.locator(".task-comment .prose strong")).to_have_text("ahead")
    task = world.admin.GetTask(task_id="1").task
    assert (task.description, task.status) == ("Three", pb.TASK_STATUS_IN_PROGRESS)
