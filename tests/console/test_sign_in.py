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
    (cookie,) = await page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert cookie["name"] == f"compass-{web.web_port}"
    await preview.get_by_role("button", name="Sign in").click()
    await expect(preview.get_by_role("alert")).to_contain_text("used or expired")

    await page.locator(".switcher summary").click()
    await page.get_by_role("button", name="Sign out").click()

    await expect(page).to_have_url(f"{console.origin}/sign-in")
    (session,) = [key for key in world.admin.ListKeys().keys if key.parent_key_id]
    assert session.revoked_at_unix_ms
    for secret in code, cookie["value"].partition(".")[2]:
        assert secret not in web.log() + world.fleet.api.log()
