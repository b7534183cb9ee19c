"""`compass up` on a small disk of the test's own."""

import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support.command import COMPASS, error_line, run_compass
from tests.support.waiting import wait_until


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder]).returncode:
        pytest.skip("This user may not mount a tmpfs.")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))


def test_a_full_disk_is_named_once_while_running_and_at_start(disk, tmp_path):
    up = ["up", "--data", disk / "data", "--port", "0", "--http-port", "0"]
    said = tmp_path / "said"
    with said.open("w") as stderr:
        process = subprocess.Popen([*COMPASS, *up], stdout=subprocess.PIPE, stderr=stderr)
    try:
        assert process.stdout.readline().startswith(b"ready")
        fill(disk)
        wait_until(lambda: "No space left" in said.read_text())

        def redis():
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process(process.pid).children()
                return next((each for each in children if each.name() == "redis-server"), None)

        # Unlike PostgreSQL, it comes back on a full disk, so that its restarts can be counted.
        for _ in range(2):
            (old := wait_until(redis)).kill()
            wait_until(lambda old=old: redis() not in (old, None), 30)

        (disk / "filler").unlink()
        wait_until(lambda: "has room again" in said.read_text(), 30)
    finally:
        process.terminate()
        process.communicate()

    full, exited, _ = said.read_text().splitlines()
    assert str(disk / "data") in full
    assert exited == "redis exited: the disk is full. Restarting it until it stays up."

    fill(disk)
    error = error_line(run_compass(*up))
    assert f"the disk that holds {disk / 'data'} is full" in error
    assert not list((disk / "data").glob(".fleet.json.*"))
