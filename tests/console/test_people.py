"""Inviting a person, and accepting an invite."""

import re
import secrets

import pytest
from playwright.async_api import expect

from tests.console.network import delayed, dropped
from tests.console.support import in_browser
from tests.support.world import Actor


@pytest.fixture
def handle():
    return f"guest-{secrets.token_hex(4)}"


async def fill_invite(page, handle, key):
    await page.get_by_role("button", name="Invite a person").click()
    if handle:
        await page.get_by_label("Handle").fill(handle)
    else:
        await page.get_by_label("Has an account").check()
    await page.get_by_label("Your personal key").fill(key)
    return page.get_by_role("button", name="Create the link")


async def shown_link(page):
    link = await page.locator("#new-invite pre").text_content()
    await page.get_by_role("button", name="Done").click()
    return link


async def shown_settings(page):
    lines = await page.locator("#welcome pre").text_content()
    return dict(re.findall(r"(COMPASS_\w+)=(\S+)", lines))


@in_browser
async def test_an_invited_person_ends_up_signed_in_with_a_key(console, world, web, handle):
    page = await console.open(world.admin, "/people")
    await (await fill_invite(page, f" @{handle}", f"COMPASS_KEY={world.admin.key}")).click()
    link = await shown_link(page)
    await expect(page.locator("#invites")).to_contain_text(handle)
    kept = await page.evaluate(
        "JSON.stringify([sessionStorage, localStorage, [...document.forms].map(f => f.key?.value)])"
    )
    assert world.admin.key not in kept

    guest = await console.blank_page()
    await guest.goto(link)
    await guest.get_by_role("button", name="Accept the invite").click()
    settings = await shown_settings(guest)
    await guest.keyboard.press("Escape")
    await guest.get_by_role("link", name="I have saved it").click()

    await expect(guest).to_have_url(console.url(world, "/"))
    assert settings["COMPASS_URL"] == world.address
    assert Actor(world, settings["COMPASS_KEY"]).GetCurrentIdentity().account.handle == handle
    await guest.goto(console.url(world, "/people"))
    await expect(guest.locator("#members tbody tr")).to_have_count(2)
    await expect(guest.get_by_role("button", name="Invite a person")).to_have_count(0)
    await expect(page.locator("#invites")).to_have_count(0)
    for secret in world.admin.key, link.partition("#")[2], settings["COMPASS_KEY"]:
        assert secret not in web.log() + world.fleet.api.log()


@in_browser
async def test_only_the_persons_own_key_invites(console, world, handle):
    other = world.user()
    world.admin.SetMemberRole(handle=other.handle, role="MEMBER_ROLE_ADMIN")
    page = await console.open(world.admin, "/people")
    (cookie,) = await page.context.cookies()
    create = await fill_invite(page, handle, "")

    for key, refusal in [
        ("nonsense", "wrong, expired or revoked"),
        (other.key, "somebody else's"),
        ("clé à moi", "wrong, expired or revoked"),
        (world.agent("scout").key, "not a person's"),
        (cookie["value"].partition(".")[2], "session may not invite"),
    ]:
        await page.get_by_label("Your personal key").fill(key)
        await create.click()
        await expect(page.get_by_role("alert")).to_contain_text(refusal)

    await expect(page.get_by_label("Handle")).to_have_value(handle)
    assert len(world.admin.ListMembers().members) == 2
    await page.keyboard.press("Escape")
    await expect(page.get_by_label("Your personal key")).to_have_value("")


@in_browser
async def test_lost_answers_leave_one_invite_and_one_working_key(console, world, handle):
    page = await console.open(world.admin, "/people")
    create = await fill_invite(page, handle, world.admin.key)
    async with dropped(page, "**/invites"):
        await create.click()
    await expect(page.get_by_role("alert")).to_contain_text("Try again")
    async with delayed(page, "**/invites") as held:
        await create.dblclick()
        await held.wait()
    link = await shown_link(page)
    assert [each.user_handle for each in world.admin.ListInvites().invites] == [handle]

    guest = await console.blank_page()
    await guest.goto(console.origin)
    await guest.get_by_label("Sign-in link or invite").fill(link.partition("#")[2])
    await guest.keyboard.press("Enter")
    async with dropped(guest, "**/invite/new"):
        await guest.get_by_role("button", name="Accept the invite").click()
    await expect(guest.get_by_role("alert")).to_contain_text("Try again")
    await guest.context.clear_cookies()
    await guest.get_by_role("button", name="Accept the invite").click()

    person = Actor(world, (await shown_settings(guest))["COMPASS_KEY"])
    assert len([key for key in person.ListKeys().keys if not key.parent_key_id]) == 1
    await guest.get_by_role("link", name="I have saved it").click()
    await expect(guest.locator(".switcher summary")).to_contain_text(handle)


@in_browser
async def test_another_admins_invite_is_not_replaced_but_can_be_revoked(console, world, handle):
    other = world.user()
    world.admin.SetMemberRole(handle=other.handle, role="MEMBER_ROLE_ADMIN")
    code = other.CreateUser(handle=handle).invite_code
    page = await console.open(world.admin, "/people")
    await (await fill_invite(page, handle, world.admin.key)).click()
    await expect(page.get_by_role("alert")).to_contain_text("is taken")
    await page.get_by_role("button", name="Cancel").click()

    page.on("dialog", lambda question: question.accept())
    await page.get_by_role("button", name="Revoke").click()

    await expect(page.locator("main")).not_to_contain_text(handle)
    guest = await console.blank_page()
    await guest.goto(f"{console.origin}/sign-in#{code}")
    await guest.get_by_role("button", name="Accept the invite").click()
    await expect(guest.get_by_role("alert")).to_contain_text("revoked or used")


@in_browser
async def test_a_signed_in_person_joins_another_workspace_despite_a_lost_answer(console, world):
    home = world.fleet.world()
    page = await console.open(world.admin, "/people")
    await (await fill_invite(page, "", world.admin.key)).click()
    guest = await console.open(home.admin)
    await guest.goto(await shown_link(page))
    accept = guest.get_by_role("button", name=f"Accept as @{home.admin.handle}")

    async with dropped(guest, "**/invite/existing"):
        await accept.click()
    await expect(guest.get_by_role("alert")).to_contain_text("Try again")
    await accept.click()

    await expect(guest).to_have_url(console.url(world, "/"))
    await expect(page.locator("#members")).to_contain_text(home.admin.handle)


@in_browser
async def test_a_signed_out_person_joins_another_workspace_with_their_key(console, world):
    home, guest = world.fleet.world(), await console.blank_page()
    await guest.goto(f"{console.origin}/sign-in#{world.admin.CreateInvite().invite_code}")
    await guest.get_by_role("button", name="Accept the invite").click()
    await expect(guest.get_by_role("alert")).to_contain_text("has an account")

    await guest.get_by_text("I have an account already").click()
    await guest.get_by_label("Your personal key").fill(home.admin.key)
    await guest.keyboard.press("Enter")

    await expect(guest).to_have_url(console.url(world, "/"))
    await expect(guest.locator(".switcher summary")).to_contain_text(home.admin.handle)


@in_browser
async def test_a_removed_person_is_told_so_and_not_that_the_connection_is_lost(console, world):
    member = world.user()
    page = await console.open(member, "/tasks")

    world.admin.RemoveMember(handle=member.handle)
    await page.reload()

    await expect(page.get_by_text("you are no longer in it")).to_be_visible()
    await expect(page.locator("#offline")).to_have_count(0)
