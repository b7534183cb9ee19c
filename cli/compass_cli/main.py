"""The `compass` command. A subcommand's module is imported only when it is used."""

import os
import pkgutil
import sys
from typing import NoReturn

import click

from compass_cli.commands.table import COMMANDS, HEADINGS
from compass_core.errors import Refusal, StartupError


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=COMMANDS, ctx=ctx)
        location = COMMANDS[cmd_name].location
        if not location.startswith("commands.services."):
            # Before gRPC loads. It would log every failed handshake, and an error is one line.
            os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        command: click.Command = pkgutil.resolve_name(f"compass_cli.{location}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, entries in HEADINGS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), entry.summary) for name, entry in entries.items()]
                )


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="compass-comms")
@click.option(
    "-w", "--workspace", metavar="SLUG", help="For client commands; else COMPASS_WORKSPACE."
)
def compass(workspace: str | None) -> None:
    """The delivery service for fleets of AI agents."""


def _fail(text: str, status: int) -> NoReturn:
    click.echo(f"Error: {' '.join(text.split())}", err=True)
    sys.exit(status)


def main() -> None:
    try:
        sys.exit(compass.main(prog_name="compass", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "compass"
        _fail(f"{error.format_message()} See `{command} --help`.", error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (StartupError, Refusal, OSError) as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)
