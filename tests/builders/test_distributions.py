"""`compass-client` and `compass-comms`, built and installed as users get them."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.cli.test_documented_examples import DOCS, first_example

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]
WHO_AM_I = "from compass_client import SyncClient; print(SyncClient().whoami().account.handle)"
WHERE = "import compass.rpcs, compass_client as c; print(c.__file__, compass.__file__)"


def run(*command, cwd="/", **env):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments):
    constraints = ["--constraint", ROOT / "pins.txt"] * (arguments[0] == "install")
    return run(sys.executable, "-m", "pip", "--python", python, *arguments, *constraints)


@pytest.fixture
def python(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT, ROOT / "client")
    return sorted(folder.glob("*.whl"))


def test_the_sdk_installs_from_git_with_little_else_and_works(python, world, tmp_path):
    copy = tmp_path / "repository"
    shutil.copytree(ROOT / "client", copy / "client", ignore=shutil.ignore_patterns("typescript"))
    for step in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=a", "-c", "user.email=a", "commit", "-ma"],
    ):
        run("git", *step, cwd=copy)

    pip(python, "install", "--no-compile", f"git+file://{copy}#subdirectory=client")

    assert set(re.findall(r"^[\w-]+", pip(python, "list", "--format=freeze"), re.MULTILINE)) == {
        "compass-client",
        "googleapis-common-protos",
        "grpcio",
        "platformdirs",
        "protobuf",
        "typing_extensions",
    }
    fleet = {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}
    script = f"import compass_client.testing as t; t.play(lambda turn: 0, 'hi'); {WHO_AM_I}"
    assert run(python, "-c", script, **fleet, OTEL_TRACES_EXPORTER="otlp").split() == [
        world.admin.handle
    ]


def test_either_distribution_outlasts_the_other_and_the_server_keeps_its_own_sdk(python, wheels):
    client, server = wheels
    assert not set(zipfile.ZipFile(client).namelist()) & set(zipfile.ZipFile(server).namelist())
    # Their dependencies, but not the checkout that this environment also leads to.
    (site,) = python.parents[1].glob("lib/*/site-packages")
    (site / "zz.pth").write_text(str(Path(pytest.__file__).parents[1]))

    def homes(prefix=""):
        paths = run(python, "-c", prefix + WHERE).split()
        return {str(Path(each).parents[1].relative_to(site)) for each in paths}

    pip(python, "install", "--no-deps", "--no-compile", "--ignore-installed", server, client)
    assert (homes(), homes("import compass_cli; ")) == ({"."}, {"compass_cli/_sdk"})

    pip(python, "uninstall", "-y", "compass-client")
    assert homes() == {"compass_cli/_sdk"}
    assert "apply" in run(python.with_name("compass"), "apply", "--help")

    pip(python, "install", "--no-deps", "--no-compile", client)
    pip(python, "uninstall", "-y", "compass-comms")
    assert homes() == {"."}


@pytest.mark.parametrize("platform", ["win_amd64", "macosx_14_0_arm64"])
def test_the_sdk_has_wheels_for_other_systems(wheels, tmp_path, platform):
    options = "--only-binary=:all:", f"--platform={platform}", f"--target={tmp_path}", "--dry-run"

    assert "grpcio" in run(sys.executable, "-m", "pip", "install", *options, wheels[0])


def test_the_server_has_all_that_the_sdk_needs():
    server, client = (
        tomllib.loads((each / "pyproject.toml").read_text())["project"]
        for each in (ROOT, ROOT / "client")
    )

    assert set(client["dependencies"]) <= set(server["dependencies"])
    assert client["version"] == server["version"]


def test_the_examples_of_the_page_on_testing_pass_and_reach_no_other_fleet(tmp_path):
    (tmp_path / "agent.py").write_text(first_example("agents/testing.md", "python"))
    _, *tests = re.findall(
        "```python\n(.*?)```", (DOCS / "agents/testing.md").read_text(), re.DOTALL
    )
    (tmp_path / "test_agent.py").write_text("\n".join(tests))
    elsewhere = {"COMPASS_URL": "127.0.0.1:1", "COMPASS_KEY": "cmp_x", "COMPASS_WORKSPACE": "real"}

    report = run(sys.executable, "-m", "pytest", "-q", cwd=tmp_path, **elsewhere)

    assert "2 passed" in report
