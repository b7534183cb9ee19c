"""Running the `compass` command as a user would."""

import os
import subprocess
import sys

COMPASS = [sys.executable, "-m", "compass_cli"]


def run_compass(*arguments, env=None, command=COMPASS):
    return subprocess.run(
        [*command, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )


def error_line(result):
    """The text of a failure, which must be one line on stderr and nothing else."""
    assert result.returncode != 0, result.stdout
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr
