"""Headless Chromium, signed in to a real web node."""

import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.console.support import Console
from tests.deployment.conftest import site  # noqa: F401
from tests.mcp.support import web_node

_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-sync", "--disable-component-update"]

expect.set_options(timeout=15_000)


@pytest.fixture(scope="session")
def web(fleet, servers):
    node = web_node(fleet.api.address, fleet.folder / "console", servers)
    (fleet.folder / "console").mkdir(exist_ok=True)
    node.origin = node.url.removesuffix("/mcp")
    fleet.services.append(node)
    node.start()
    return node


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "The console's browser tests need `chromium` on PATH (Debian: chromium)."
    return path


def pytest_itemcollected(item):
    if "chromium" in item.fixturenames:
        item.add_marker("browser")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser(chromium):
    """One for all tests, which must therefore be marked `in_browser`."""
    # The sync API would keep an event loop running under every later asyncio test.
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_FLAGS)
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="session")
async def console(browser, web):
    """`await console.open(person, "/tasks")` gives a signed-in page. A script error fails it."""
    console = Console(browser, web.origin)
    yield console
    await console.close()
    assert console.problems == []
