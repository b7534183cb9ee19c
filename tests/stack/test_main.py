import subprocess
import sys
from importlib.metadata import version

import click
import pytest

from compass_cli.main import COMMANDS, compass
from tests.support.command import error_line, run_compass


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_version():
    assert version("compass-comms") in run_compass("--version").stdout


def test_help_lists_the_commands_without_importing_them():
    loaded = modules_after(
        "from compass_cli.main import compass\ncompass(['--help'], standalone_mode=False)"
    )

    assert set(COMMANDS) <= loaded  # The words of the help text come first in the output.
    assert not loaded & {"celery", "grpc", "pydantic", "sqlalchemy"}


def test_the_worker_starts_before_grpc_and_prometheus_are_imported():
    loaded = modules_after(
        "import compass_cli.main, compass_cli.commands.services.servers, compass_delivery.main"
    )

    assert not loaded & {"grpc", "prometheus_client"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads(name):
    assert compass.get_command(click.Context(compass), name).name == name


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["migrat"], "migrate"),
        (["up", "--port", "70000"], "compass up --help"),
        (["up", "--nope"], "--nope"),
    ],
)
def test_a_usage_error_is_one_line(arguments, expected):
    assert expected in error_line(run_compass(*arguments))
