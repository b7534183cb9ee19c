"""A task's forms save what they show, once, and lose nothing that was typed."""

import pytest
from playwright.async_api import expect

from compass.v1 import task_pb2 as pb
from tests.console.network import delayed, dropped
from tests.console.support import all_sent, in_browser
from tests.console.test_tasks import pick
from tests.delivery.helpers import owed


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def stored(world, number=1):
    return world.admin.GetTask(task_id=str(number)).task


def comments(world):
    return [each.body for each in world.admin.ListTaskComments(task_id="1").comments]


def told(agent):
    return [text.partition(" is assigned to you")[0] for text in owed(agent)]


@in_browser
@pytest.mark.parametrize("way_out", ["Cancel", "Close"])
async def test_text_that_was_cancelled_is_never_saved(console, world, way_out):
    scout = world.agent("scout")
    world.admin.CreateTask(title="Map", description="First")
    page = await console.open(world.admin, "/tasks/1")
    await button(page, "Edit").click()
    await page.get_by_label("Description").fill("Cancelled")
    await button(page, way_out).click()
    scout.UpdateTask(task_id="1", description="The agent's")
    await expect(page.locator(".prose")).to_have_text("The agent's")

    await button(page, "Edit").click()
    await expect(page.get_by_label("Description")).to_have_value("The agent's")
    await page.get_by_label("Milestone").fill("v2")
    await button(page, "Save").click()

    await expect(page.get_by_role("link", name="v2")).to_be_visible()
    assert stored(world).description == "The agent's"


@in_browser
async def test_a_change_to_what_is_being_edited_is_shown_before_it_is_replaced(console, world):
    scout = world.agent("scout")
    world.admin.CreateTask(title="Map", description="First")
    comment = world.admin.AddTaskComment(task_id="1", body="First").comment
    page = await console.open(world.admin, "/tasks/1")
    dialog = page.get_by_role("dialog")

    await button(page, "Edit").click()
    await page.get_by_label("Description").fill("Mine")
    scout.UpdateTask(task_id="1", description="The agent's")
    await button(page, "Save").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("is now: The agent's")
    assert stored(world).description == "The agent's"
    async with dropped(page, "**/tasks/1"):
        await button(page, "Save").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Save").click()
    await expect(dialog).to_be_hidden()
    assert stored(world).description == "Mine"

    await button(page, "Edit this comment").click()
    await dialog.get_by_label("Text").fill("Here")
    world.admin.UpdateTaskComment(comment_id=comment.id, body="In another tab")
    await button(page, "Save").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("is now: In another tab")
    assert comments(world) == ["In another tab"]
    await button(page, "Save").click()
    await expect(page.locator(".task-comment .prose")).to_have_text("Here")


@in_browser
async def test_a_new_task_is_assigned_as_its_picker_shows(console, world):
    scout = world.agent("scout")
    page = await console.open(world.admin, "/tasks")
    chosen = page.locator("#picker-draft .task-chosen")

    await button(page, "New task").click()
    await pick(page, "draft", "scout")
    await expect(chosen).to_contain_text("scout")
    await button(page, "Cancel").click()
    scout.CreateTask(title="Live")
    await expect(page.locator("#task-1")).to_be_visible()
    await button(page, "New task").click()
    await expect(chosen).to_have_text("Unassigned")
    await page.get_by_label("Title").fill("Nobody's")
    await button(page, "Create").click()
    await expect(page.locator("#task-2 .task-assignee")).to_have_text("Unassigned")

    await button(page, "New task").click()
    await page.get_by_label("Title").fill("Kept")
    await pick(page, "draft", "scout")
    await expect(chosen).to_contain_text("scout")
    await page.keyboard.press("Escape")
    scout.CreateTask(title="Live")
    await expect(page.locator("#task-3")).to_be_visible()
    await expect(chosen).to_contain_text("scout")
    await page.reload()
    await button(page, "New task").click()
    await expect(chosen).to_have_text(f"scout @{world.admin.handle}")
    await button(page, "Create").click()
    await expect(page.locator("#task-4 .task-assignee")).to_contain_text("scout")
    await expect(chosen).to_have_text("Unassigned")


@in_browser
async def test_an_assigned_agent_is_told_unless_that_is_declined(console, world):
    scout = world.agent("scout")
    page = await console.open(world.admin, "/tasks")
    offer = page.get_by_role("checkbox", name="tell")
    for number, tells in (1, False), (2, True):
        await button(page, "New task").click()
        await page.get_by_label("Title").fill("Map")
        await expect(offer).to_be_hidden()
        await pick(page, "draft", "scout")
        await expect(offer).to_be_checked()
        await offer.set_checked(tells)
        await button(page, "Create").click()
        await expect(page.locator(f"#task-{number}")).to_be_visible()

    for number, tells in (3, False), (4, True):
        world.admin.CreateTask(title="Map")
        await page.goto(console.url(world, f"/tasks/{number}"))
        await page.locator("#picker-assign-button").click()
        await expect(offer).to_be_checked()
        await offer.set_checked(tells)
        await page.locator(f"button[value='{scout.ref}']").click()
        await expect(page.locator(".task-chosen")).to_contain_text("scout")

    await console.audit(page)
    assert told(scout) == ["Task #2", "Task #4"]


@in_browser
async def test_trying_again_after_a_lost_answer_makes_one_task_and_one_comment(console, world):
    scout = world.agent("scout")
    page = await console.open(world.admin, "/tasks")
    await button(page, "New task").click()
    await page.get_by_label("Title").fill("Once")
    await pick(page, "draft", "scout")
    await expect(page.locator("#picker-draft .task-chosen")).to_contain_text("scout")
    async with dropped(page, "**/tasks"):
        await button(page, "Create").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Create").click()
    await expect(page.get_by_role("dialog")).to_be_hidden()
    assert [task.title for task in world.admin.ListTasks().tasks] == ["Once"]
    assert told(scout) == ["Task #1"]

    await page.locator("#task-1").click()
    await page.get_by_label("Comment or plan").fill("Once")
    async with dropped(page, "**/comments"):
        await button(page, "Comment").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    world.admin.UpdateTask(task_id="1", title="Twice")
    await expect(page.locator(".task-heading")).to_have_text("Twice")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Comment").click()
    await all_sent(page.get_by_label("Comment or plan"))
    assert comments(world) == ["Once"]


@in_browser
async def test_arrow_keys_on_the_status_save_only_the_final_choice(console, world):
    world.admin.CreateTask(title="Map")
    page = await console.open(world.admin, "/tasks/1")
    await page.get_by_label("Status").focus()
    # However slowly the keys are delivered, that must not pass for a pause.
    await page.clock.install(time=0)
    await page.clock.pause_at(60)
    async with delayed(page, "**/status") as held:
        for key in "ArrowDown", "ArrowDown", "ArrowDown", "Tab":
            await page.keyboard.press(key)
        await held.wait()

    await expect(page.locator("[aria-busy=true]")).to_have_count(0)
    await expect(page.get_by_label("Status")).to_have_value("Done")
    assert (stored(world).status, stored(world).revision) == (pb.TASK_STATUS_DONE, 2)


@in_browser
async def test_a_status_whose_answer_was_lost_shows_as_it_is_stored(console, world):
    world.admin.CreateTask(title="Map")
    page = await console.open(world.admin, "/tasks/1")

    async def lose_after_the_update(route):
        await route.fetch()
        world.admin.UpdateTask(task_id="1", title="Chart")
        await expect(page.locator(".task-heading")).to_have_text("Chart")
        await route.abort()

    await page.route("**/status", lose_after_the_update)
    await page.get_by_label("Status").select_option("Done")
    await expect(page.locator(".toast.failed")).to_be_visible()
    await expect(page.get_by_label("Status")).to_have_value("Done")


@in_browser
async def test_a_comment_stays_with_its_task_across_leaving_and_while_it_sends(console, world):
    world.admin.CreateTask(title="Map")
    world.admin.CreateTask(title="Chart")
    page = await console.open(world.admin, "/tasks/1")
    box = page.get_by_label("Comment or plan")
    await box.fill("First.")
    for number, text in (2, ""), (1, "First."):
        await page.get_by_role("link", name="All tasks").click()
        await page.locator(f"#task-{number}").click()
        await expect(box).to_have_value(text)

    async with delayed(page, "**/comments") as held:
        await button(page, "Comment").click()
        await held.wait()
        await box.press("End")
        await page.keyboard.type("Second.")

    await expect(box).to_have_value("Second.")
    await page.reload()
    await expect(box).to_have_value("Second.")
    assert comments(world) == ["First."]
