"""The TypeScript SDK, packed and installed outside the checkout."""

import os
import queue
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.cli.test_documented_examples import first_example

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / "client/typescript"
TOOLS = PACKAGE / "node_modules/.bin"
NODE = str(TOOLS / "node")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / "manual.ts").write_text(first_example("agents/typescript.md", "ts"))
    for each in HERE.glob("*.ts"):
        shutil.copy(each, folder)
    (packed,) = (PACKAGE / "build").glob("*.tgz")
    types = "--types", "node", "--typeRoots", PACKAGE / "node_modules/@types"
    for command in (
        ["npm", "install", "--no-audit", "--no-fund", "--prefer-offline", packed],
        [TOOLS / "tsc", "--strict", "--module", "nodenext", *types, *folder.glob("*.ts")],
    ):
        subprocess.run(command, cwd=folder, check=True)
    return folder


class Program:
    def __init__(self, command, env):
        self.process = subprocess.Popen(
            command, env=os.environ | env, stdout=subprocess.PIPE, text=True
        )
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.put(line.strip())

    def said(self):
        return self.lines.get(timeout=30)


@pytest.fixture
def launch():
    programs = []

    def launch(*command, **env):
        programs.append(Program(list(map(str, command)), env))
        return programs[-1]

    yield launch
    for each in programs:
        each.process.kill()
        each.process.wait()


@pytest.fixture(params=["python", "typescript"])
def start(request, project, launch):
    """Runs some agents in one process, on one SDK and then the other."""
    is_python = request.param == "python"
    command = (sys.executable, HERE / "agent.py") if is_python else (NODE, project / "agent.js")

    def start(*agents, lease=300, most=100, turns=100, address=None, first="ready"):
        keys = [each.key for each in agents]
        env = {"COMPASS_URL": address or agents[0].address, "COMPASS_KEY": keys[0]}
        program = launch(*command, lease, most, turns, *keys, **env)
        assert program.said() == first
        return program

    return start
