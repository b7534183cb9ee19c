"""`compass demo`, which starts a fleet of its own."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def scratch():
    # Not tmp_path: under root the servers run as another user, who could not enter it.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def demo(scratch):
    with subprocess.Popen(
        [sys.executable, "-m", "compass_cli", "demo"],
        env=os.environ | {"TMPDIR": str(scratch), "COMPASS_WORKSPACE": "of-another-fleet"},
        cwd=scratch,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        yield child
        child.terminate()


def assert_nothing_is_left(scratch):
    assert list(scratch.iterdir()) == []
    commands = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    assert str(scratch) not in commands


def test_it_tells_its_story_measures_and_cleans_up(demo, scratch):
    output, error = demo.communicate()

    assert (demo.returncode, error) == (0, "")
    assert "is steered mid-turn" in output
    assert 'takes over "lexer"' in output
    assert re.search(r"median \d+\.\d ms", output)
    assert_nothing_is_left(scratch)


def test_it_cleans_up_after_ctrl_c(demo, scratch):
    assert any(line.startswith("2. ") for line in demo.stdout)

    demo.send_signal(signal.SIGINT)
    _, error = demo.communicate()

    assert (demo.returncode, error.strip()) == (130, "")
    assert_nothing_is_left(scratch)
