"""What `compass demo --keep` puts in a workspace."""

from playwright.async_api import expect

from compass_cli.demo.showcase import showcase
from compass_client import Client


async def test_the_showcase_has_an_ask_whose_answer_gets_the_only_reply(console, world, fleet):
    admin = Client(fleet.api.address, world.admin.key, workspace="", tls=False)
    async with admin, showcase(admin):
        page = await console.open(world.admin, "/")
        await page.get_by_label("Everyone at once").check()
        await page.get_by_role("button", name="Answer").click()
        await page.get_by_role("treeitem", name="release", exact=True).click()

        history = page.locator("#history")
        await expect(history).to_contain_text("Going ahead with: Everyone at once")
        await expect(history).not_to_contain_text("only a script")
