"""Opens the console as a person."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.async_api import expect

# The shared browser answers only on the loop that launched it.
in_browser = pytest.mark.asyncio(loop_scope="session")

_COLOUR_RULES = ["color-contrast", "link-in-text-block"]
_VIOLATIONS = "async (options) => (await axe.run(options)).violations"


async def serious_findings(page):
    # `Axe.run` would load the script each time, and bring every rule that passed back to Python.
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(AXE_SCRIPT)
    found = []
    # Only colours differ in the dark, and all the rules take three times as long.
    for scheme, rules in ("dark", {"runOnly": _COLOUR_RULES}), ("light", {}):
        # A colour that is still fading would be measured halfway.
        await page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        violations = await page.evaluate(_VIOLATIONS, {"resultTypes": ["violations"], **rules})
        found += [
            f"{page.url} ({scheme}) {rule['id']}: {node['html']}\n{node['failureSummary']}"
            for rule in violations
            for node in rule["nodes"]
            if node["impact"] in ("serious", "critical")
        ]
    return found


class Console:
    def __init__(self, browser, origin):
        self.origin = origin
        self.problems = []
        self._browser = browser

    async def blank_page(self, **options):
        """In a browser profile of its own. `options` are those of Playwright's `new_context`."""
        options.setdefault("viewport", {"width": 1360, "height": 860})
        page = await (await self._browser.new_context(**options)).new_page()
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("console", self._note_violation)
        return page

    async def open(self, person, path="/", **options):
        page = await self.blank_page(**options)
        await self.sign_in(page, person, path)
        return page

    async def sign_in(self, page, person, path):
        response = await page.request.post(
            f"{self.origin}/sign-in",
            form={"code": person.CreateSignInCode().code},
            headers={"Origin": self.origin},
        )
        assert response.ok, await response.text()
        await page.goto(self.url(person.world, path))

    async def audit(self, page):
        """Fails on what axe-core finds serious in the page as it is now, light or dark."""
        found = await serious_findings(page)
        assert not found, "\n".join(found)

    async def close(self):
        for profile in self._browser.contexts:
            await profile.close()

    def url(self, world, path):
        return f"{self.origin}/w/{world.slug}{path}"

    def _note_violation(self, message):
        if "Content Security Policy" in message.text:
            self.problems.append(message.text)


async def all_sent(box):
    """The box empties at once, and is filled again if the server does not confirm its text."""
    await expect(box.page.locator(".outbox")).to_have_count(0)
    await expect(box).to_have_value("")
