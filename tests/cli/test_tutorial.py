"""The tutorial runs as it is printed, and shows what the commands print."""

import os
import re
import signal
import subprocess
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
BLOCK = re.compile(r"(?:Save this as `(\S+)`:\s+)?```(python|sh|console)\n(.*?)```", re.DOTALL)


def without_times_and_ids(text):
    return re.sub(r"[0-9a-f-]{36}|\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?", "", text)


@pytest.mark.slow
def test_the_team_does_its_job(compass, world, tmp_path):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    shell = {"shell": True, "cwd": tmp_path, "env": os.environ | compass.env | {"PATH": path}}
    printed = []

    def prints(command, expected):
        output = subprocess.check_output(command, text=True, **shell)
        printed.append(without_times_and_ids(output.replace(world.admin.handle, "admin")))
        return printed[-1] == without_times_and_ids(expected)

    with ExitStack() as jobs:
        jobs.callback(lambda: print(*printed[-1:]))
        for name, language, text in BLOCK.findall(PAGE):
            if language == "python":
                (tmp_path / name).write_text(text)
            elif language == "console":
                command, expected = text.removeprefix("$ ").split("\n", 1)
                wait_until(lambda: prints(command, expected), timeout=30)  # noqa: B023
            for line in text.splitlines() if language == "sh" else ():
                if line.endswith("&"):
                    job = subprocess.Popen(line.rstrip("&"), start_new_session=True, **shell)
                    jobs.enter_context(job)
                    jobs.callback(os.killpg, job.pid, signal.SIGKILL)
                else:
                    subprocess.run(line, check=True, **shell)

    assert any("letters counted 13." in each for each in printed)
    assert printed[-1] == "NOTHING IS EVER LOST\n"
