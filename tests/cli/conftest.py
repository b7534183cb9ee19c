import json
import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from compass_cli.main import compass as command_group
from compass_cli.main import main


class Compass:
    """Runs `compass` as the admin of a world: in this process, or with `spawn` as its own."""

    def __init__(self, world, folder):
        self.env = {
            "COMPASS_URL": world.address,
            "COMPASS_KEY": world.admin.key,
            "XDG_DATA_HOME": str(folder),
        }
        self.children = []

    def invoke(self, *arguments, stdin=None, key=None):
        env = self.env | ({"COMPASS_KEY": key} if key else {})
        return CliRunner(catch_exceptions=False).invoke(command_group, arguments, stdin, env)

    def __call__(self, *arguments, **options):
        result = self.invoke(*arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def main(self, *arguments):
        """The status, output and error of the real entry point, which words the errors."""
        with (
            CliRunner().isolation(env=self.env) as (output, error, _),
            patch.object(sys, "argv", ["compass", *arguments]),
        ):
            with pytest.raises(SystemExit) as exited:
                main()
            return exited.value.code, output.getvalue().decode(), error.getvalue().decode()

    def spawn(self, *arguments, program=("-m", "compass_cli"), **env):
        child = subprocess.Popen(
            [sys.executable, *program, *arguments],
            env=os.environ | self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.children.append(child)
        return child


@pytest.fixture
def compass(world, tmp_path):
    compass = Compass(world, tmp_path)
    yield compass
    for child in compass.children:
        with child:
            child.kill()
