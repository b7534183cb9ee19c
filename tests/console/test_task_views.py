"""The board, the list and the roadmap, with more tasks than fit."""

from playwright.async_api import expect

from compass.v1 import task_pb2 as pb
from tests.console.network import delayed, dropped
from tests.console.support import in_browser

LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
TODO, STARTED, BLOCKED, DONE, CANCELED = pb.TaskStatus.values()[1:]


def add(world, count, **fields):
    for _ in range(count):
        world.admin.CreateTask(**{"title": "Chore", **fields})


def statuses(world, *numbers):
    return [world.admin.GetTask(task_id=str(number)).task.status for number in numbers]


def column(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def middle(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class Finger:
    def __init__(self, devtools):
        self._devtools = devtools

    async def press(self, x, y):
        self._at = x, y
        await self._touch("touchStart", {"x": x, "y": y})

    async def slide(self, x, y):
        (from_x, from_y), self._at = self._at, (x, y)
        for part in 0.2, 0.4, 0.6, 0.8, 1:
            point = {"x": from_x + (x - from_x) * part, "y": from_y + (y - from_y) * part}
            await self._touch("touchMove", point)

    async def lift(self):
        await self._touch("touchEnd")

    async def _touch(self, kind, *points):
        await self._devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


@in_browser
async def test_a_full_column_has_its_total_and_keeps_a_dropped_card_in_sight(console, world):
    add(world, 2)
    add(world, 53, status=DONE)
    page = await console.open(world.admin, "/tasks", **LAPTOP)
    done = column(page, "Done")
    await expect(done.get_by_role("heading")).to_have_text("Done 53")
    await expect(column(page, "Canceled")).to_be_in_viewport(ratio=1)

    await page.locator("#task-1").drag_to(done)

    await expect(done.get_by_role("heading")).to_have_text("Done 54")
    await expect(done.locator("#task-1")).to_be_in_viewport(ratio=0.9)
    await expect(done.get_by_role("heading")).to_be_in_viewport(ratio=1)
    add(world, 1, status=DONE)
    await expect(done.get_by_role("link", name="Show all 55")).to_be_visible()
    await expect(done.locator("#task-1")).to_be_in_viewport()
    await done.locator("#task-1").click()
    await page.get_by_role("link", name="All tasks").click()
    await expect(done.locator("#task-1")).to_be_in_viewport()


@in_browser
async def test_every_drag_happens_however_its_answer_fares(console, world):
    add(world, 3)
    page = await console.open(world.admin, "/tasks")

    async with delayed(page, "**/status") as held:
        await page.locator("#task-1").drag_to(column(page, "Blocked"))
        await held.wait()
        await page.locator("#task-2").drag_to(column(page, "In progress"))
        await page.locator("#task-1").drag_to(column(page, "Done"))
        await expect(column(page, "Done").locator("#task-1")).to_be_visible()
    await expect(column(page, "Done").get_by_role("heading")).to_have_text("Done 1")
    assert statuses(world, 1, 2) == [DONE, STARTED]

    async with dropped(page, "**/status"):
        await page.locator("#task-3").drag_to(column(page, "Done"))
    await expect(column(page, "Done").get_by_role("heading")).to_have_text("Done 2")

    await page.route("**/status", lambda route: route.abort())
    await page.locator("#task-2").drag_to(column(page, "Blocked"))
    await expect(column(page, "In progress").locator("#task-2")).to_be_visible()
    await expect(page.locator(".toast.failed").last).to_contain_text("cannot be reached")


@in_browser
async def test_a_drag_that_is_given_up_neither_moves_nor_opens_the_card(console, world):
    add(world, 1)
    page = await console.open(world.admin, "/tasks")
    start = await middle(page.locator("#task-1"))
    for gives_up in (
        lambda: page.keyboard.press("Escape"),
        lambda: page.mouse.move(*start),
    ):
        await page.mouse.move(*start)
        await page.mouse.down()
        await page.mouse.move(*await middle(column(page, "Done")))
        await expect(page.locator(".task-target")).to_have_id("column-4")
        await gives_up()
        await page.mouse.up()

    add(world, 1)
    await expect(column(page, "To do").get_by_role("heading")).to_have_text("To do 2")
    assert statuses(world, 1) == [TODO]


@in_browser
async def test_the_keyboard_moves_a_card_and_a_screen_reader_hears_of_it(console, world):
    add(world, 2)
    page = await console.open(world.admin, "/tasks")
    await page.locator("#open-2").press("ArrowDown")
    await page.keyboard.press("m")
    await expect(page.get_by_role("dialog", name="Move task #1 to")).to_be_visible()
    await console.audit(page)
    for key in "ArrowDown", "ArrowDown", "Enter":
        await page.keyboard.press(key)

    await expect(page.locator("main").get_by_role("status")).to_have_text(
        "Task #1 is moved to Blocked."
    )
    await expect(column(page, "Blocked").locator("#open-1")).to_be_focused()
    task = world.admin.GetTask(task_id="1").task
    assert (task.status, task.revision) == (BLOCKED, 2)

    world.admin.UpdateTask(task_id="1", status=DONE)
    await expect(column(page, "Done").locator("#open-1")).to_be_focused()
    await page.keyboard.press("ArrowLeft")
    await expect(page.locator("#open-2")).to_be_focused()


@in_browser
async def test_on_a_phone_a_held_card_is_dragged_a_swipe_scrolls_and_columns_are_skipped(
    console, world
):
    add(world, 20)
    page = await console.open(world.admin, "/tasks", **PHONE)
    finger = Finger(await page.context.new_cdp_session(page))
    jumps = page.get_by_role("navigation", name="Columns")
    await page.locator("#picker-filter-button").tap()
    await expect(page.locator("#picker-filter .menu-items")).to_be_in_viewport(ratio=1)
    await page.keyboard.press("Escape")
    await console.audit(page)

    async def pick_up(number):
        await finger.press(*await middle(page.locator(f"#task-{number}")))
        await expect(page.locator(".task-ghost")).to_be_visible()

    await pick_up(18)
    await finger.slide(*await middle(jumps.get_by_role("button", name="Done")))
    await finger.lift()
    await expect(jumps.get_by_role("button", name="Done")).to_have_text("Done 1")
    await expect(page.locator("#task-18")).to_be_in_viewport(ratio=1)

    await jumps.get_by_role("button", name="To do").tap()
    await pick_up(20)
    await finger.slide(380, 500)
    await expect(column(page, "Canceled")).to_be_in_viewport(ratio=0.9)
    await finger.slide(200, 500)
    await finger.lift()
    await expect(jumps.get_by_role("button", name="Canceled")).to_have_text("Canceled 1")

    await jumps.get_by_role("button", name="To do").tap()
    await expect(page.locator("#task-19")).to_be_in_viewport(ratio=1)
    # However slowly this swipe is delivered, it must not pass for a rest.
    await page.clock.install(time=0)
    await page.clock.pause_at(60)
    await finger.press(150, 700)
    await finger.slide(150, 350)
    await finger.lift()
    await expect(page.locator("#task-19")).not_to_be_in_viewport()
    assert statuses(world, 18, 20) == [DONE, CANCELED]
    assert len(world.admin.ListTasks(statuses=[TODO]).tasks) == 18


@in_browser
async def test_the_list_has_a_total_and_keeps_the_place(console, world):
    add(world, 105, milestone="v1")
    add(world, 1)
    page = await console.open(world.admin, "/tasks/list?milestone=v1", **LAPTOP)
    await expect(page.locator("#task-total")).to_have_text("1\u201350 of 105 tasks")
    await page.locator("#open-56").scroll_into_view_if_needed()

    await page.get_by_role("link", name="Next").click()
    await expect(page.locator("#task-total")).to_have_text("51\u2013100 of 105 tasks")
    await expect(page.locator("#open-55")).to_be_in_viewport()
    await expect(page.get_by_role("link", name="Next")).to_be_focused()
    await page.go_back()
    await expect(page.locator("#open-56")).to_be_in_viewport()

    await page.get_by_role("link", name="Next").click()
    for returns in page.go_back, page.get_by_role("link", name="All tasks").click:
        await page.locator("#open-10").click()
        await expect(page.get_by_role("heading", name="Task #10")).to_be_visible()
        await returns()
        await expect(page.locator("#open-10")).to_be_in_viewport()
        await expect(page.locator("#open-10")).to_be_focused()
        await expect(page).to_have_url(console.url(world, "/tasks/list?page=2&milestone=v1"))


@in_browser
async def test_the_roadmap_says_what_it_leaves_out_and_keeps_its_headings(console, world):
    add(world, 2, status=CANCELED, milestone="v1")
    page = await console.open(world.admin, "/tasks/roadmap", viewport={"width": 900, "height": 400})
    await expect(page.locator("#task-page")).to_have_text(
        "The roadmap leaves out 2 canceled tasks."
    )

    add(world, 9, milestone="v1")
    await page.get_by_role("link", name="1 more").scroll_into_view_if_needed()
    await expect(page.get_by_role("heading", name="v1")).to_be_in_viewport(ratio=1)
    await page.get_by_role("link", name="2 canceled tasks").click()
    await expect(page.locator(".task-number")).to_have_text(["#2", "#1"])


@in_browser
async def test_a_search_holds_in_every_view_and_with_the_other_filters(console, world):
    scout = world.agent("scout")
    add(world, 1, title="Fix the login", assignee={"handle": "scout"}, milestone="V1")
    add(world, 1, description="Logins are slow", status=DONE)
    add(world, 2)
    scout.AddTaskComment(task_id="3", body="It breaks the login")
    page = await console.open(world.admin, "/tasks")

    await page.get_by_label("Search tasks").fill("login")
    await page.keyboard.press("Enter")
    await expect(page.locator(".task-slot")).to_have_count(3)
    await page.keyboard.type(" slow\n")
    await expect(page.locator(".task-slot")).to_have_count(1)
    await expect(page.locator(".task-slot")).to_have_id("task-2")
    await page.get_by_role("link", name="Roadmap").click()
    await expect(page.locator(".task-number")).to_have_text(["#2"])

    for query, found in {
        "q=login&assignee=scout&milestone=v1": ["#1"],
        "q=login&assignee=-&status=To+do": ["#3"],
        "q=%234": ["#4"],
        "q=%22!": [],
    }.items():
        await page.goto(console.url(world, f"/tasks/list?{query}"))
        await expect(page.locator(".task-number")).to_have_text(found)
    await expect(page.get_by_role("heading", name="No task matches")).to_be_visible()


@in_browser
async def test_a_search_says_when_it_is_cut(console, world):
    add(world, 201)
    page = await console.open(world.admin, "/tasks/list?q=chore")
    await expect(page.locator(".task-cut")).to_contain_text("Only the best 200 matches")
