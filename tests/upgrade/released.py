"""The last release, installed with its own pins beside today's code."""

import fcntl
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_documented_examples import first_example
from tests.support.command import run_compass

COMMIT = "b625791"
_ROOT = Path(__file__).parents[2]
_FOLDER = _ROOT / "build" / f"released-{COMMIT}"


class Released:
    python = str(_FOLDER / "venv/bin/python")
    command = (python, "-P", "-m", "compass_cli")

    def __call__(self, env, *arguments):
        result = run_compass(*arguments, env=env, command=self.command)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def json(self, env, *arguments):
        return json.loads(self(env, *arguments, "--json"))

    def example(self, page, language):
        return first_example(_FOLDER / "source" / page, language)


def install():
    if subprocess.run(["git", "-C", _ROOT, "cat-file", "-e", COMMIT]).returncode != 0:
        pytest.skip(f"This copy lacks commit {COMMIT}. Use a clone with its whole history.")
    source, done = _FOLDER / "source", _FOLDER / "installed"
    source.mkdir(parents=True, exist_ok=True)
    with (_FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several pytest processes may want it at once.
        if not done.exists():
            pip = (Released.python, "-m", "pip", "install", "--quiet")
            for step in (
                ("git", "-C", _ROOT, "archive", "--output", _FOLDER / "source.tar", COMMIT),
                ("tar", "-xf", _FOLDER / "source.tar", "-C", source),
                (sys.executable, "-m", "venv", _FOLDER / "venv"),
                (*pip, "--constraint", source / "pins.txt", source),
            ):
                subprocess.run(step, check=True)
            done.touch()
    return Released()
