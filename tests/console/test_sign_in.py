from playwright.async_api import expect

from tests.console.support import in_browser


@in_browser
async def test_a_link_signs_in_once_and_signing_out_revokes_the_session(console, world, web):
    code = world.admin.CreateSignInCode().code
    link = f"{console.origin}/sign-in#{code}"
    preview, page = await console.blank_page(), await console.blank_page()
    await preview.goto(link)
    await page.goto(link)

    await page.get_by_role("button", name="Sign in").click()

    await expect(page).to_have_url(console.url(world, "/"))
    cookies = {each["name"]: each for each in await page.context.cookies()}
    cookie = cookies[f"compass-{web.web_port}"]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    await preview.get_by_role("button", name="Sign in").click()
    await expect(preview.get_by_role("alert")).to_contain_text("used or expired")

    await page.locator(".switcher summary").click()
    await page.get_by_role("button", name="Sign out").click()

    await expect(page).to_have_url(f"{console.origin}/sign-in")
    (session,) = [key for key in world.admin.ListKeys().keys if key.parent_key_id]
    assert session.revoked_at_unix_ms
    for secret in code, cookie["value"].partition(".")[2]:
        assert secret not in web.log() + world.fleet.api.log()


@in_browser
async def test_a_page_that_was_opened_signed_out_follows_a_sign_in_in_another_tab(console, world):
    wanted = console.url(world, "/search?q=a%26b+%C3%A9")
    first = await console.blank_page()
    await first.goto(f"{wanted}#part")
    await expect(first.get_by_label("Sign-in link")).to_be_visible()
    await first.evaluate("url => fetch(url)", console.url(world, "/events"))

    second = await first.context.new_page()
    await second.goto(f"{console.origin}/sign-in#{world.admin.CreateSignInCode().code}")
    await second.get_by_role("button", name="Sign in").click()

    await expect(second).to_have_url(wanted)
    await second.goto(console.origin)
    await expect(second).to_have_url(console.url(world, "/"))
