"""`compass demo --keep`, from its link to Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile

import pytest
from playwright.async_api import expect

from tests.console.support import in_browser


@pytest.fixture
def scratch():
    # Not tmp_path: under root the servers run as another user, who could not enter it.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield folder


@pytest.fixture
def demo(scratch):
    with subprocess.Popen(
        [sys.executable, "-m", "compass_cli", "demo", "--keep"],
        env=os.environ | {"TMPDIR": scratch},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        yield child
        child.terminate()


@in_browser
async def test_its_link_opens_a_fleet_that_replies_until_ctrl_c(console, demo, scratch):
    page = await console.blank_page()
    await page.goto(next(line.strip() for line in demo.stdout if "/sign-in#" in line))
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_label("Everyone at once").check()
    await page.get_by_role("button", name="Answer").click()
    await page.get_by_role("treeitem", name="release", exact=True).click()

    history = page.locator("#history")
    await expect(history).to_contain_text("Going ahead with: Everyone at once")
    await expect(history).not_to_contain_text("only a script")

    demo.send_signal(signal.SIGINT)
    output, error = demo.communicate()

    assert (demo.returncode, error) == (0, "")
    assert "its data is gone" in output
    assert os.listdir(scratch) == []
