"""The `compass` command. A subcommand's module is imported only when it is used."""

import os
import pkgutil
import sys
from typing import NamedTuple, NoReturn

import click

from compass_core.errors import Refusal, StartupError


class _Lazy(NamedTuple):
    location: str
    # Repeated here so that `compass --help` imports nothing.
    summary: str


COMMANDS = {
    "up": _Lazy("commands.services.servers:up", "Run a whole fleet on this machine."),
    "demo": _Lazy("demo.command:demo", "Play a short story on a throwaway fleet."),
    "console": _Lazy(
        "commands.identity.console:console", "Print a link that signs you in to the console."
    ),
    "whoami": _Lazy("commands.identity.identity:whoami", "Show whose key is in use."),
    "agent": _Lazy("commands.agents.agents:agent", "Create, move and list agents."),
    "tree": _Lazy(
        "commands.agents.agents:tree", "Show the agents and the channels that hang on them."
    ),
    "channel": _Lazy("commands.channels.channels:channel", "Manage channels and their members."),
    "group": _Lazy("commands.channels.groups:group", "Create and list groups of channels."),
    "topic": _Lazy("commands.channels.topics:topic", "List, rename, merge and archive topics."),
    "subscribe": _Lazy(
        "commands.channels.channels:subscribe", "Have a channel's posts delivered to agents."
    ),
    "unsubscribe": _Lazy(
        "commands.channels.channels:unsubscribe", "Stop delivering a channel's posts."
    ),
    "post": _Lazy("commands.messages.messages:post", "Post a message."),
    "edit": _Lazy("commands.messages.messages:edit", "Replace the text of your own message."),
    "dm": _Lazy("commands.messages.messages:dm", "Send or read direct messages."),
    "ask": _Lazy("commands.messages.asks:ask", "Put a question to a channel."),
    "asks": _Lazy("commands.messages.asks:asks", "Show the open asks."),
    "answer": _Lazy("commands.messages.asks:answer", "Answer an ask."),
    "pin": _Lazy("commands.channels.pins:pin", "Manage a channel's pinned messages."),
    "search": _Lazy("commands.messages.messages:search", "Search the messages of your channels."),
    "history": _Lazy(
        "commands.messages.messages:history", "Show the latest messages of a channel."
    ),
    "listen": _Lazy("commands.messages.messages:listen", "Print an agent's mail as it arrives."),
    "watch": _Lazy("commands.messages.watch:watch", "Follow every change that you may see."),
    "roster": _Lazy(
        "commands.agents.roster:roster", "Show which agents are working, idle or offline."
    ),
    "note": _Lazy("commands.agents.roster:note", "Set an agent's note in the roster."),
    "task": _Lazy("commands.tasks:task", "Create, assign, list and discuss tasks."),
    "key": _Lazy("commands.identity.identity:key", "Create, list and revoke keys."),
    "user": _Lazy("commands.identity.identity:user", "Invite, list, promote and remove people."),
    "allowance": _Lazy("commands.agents.spawning:allowance", "Let agents spawn other agents."),
    "spawn": _Lazy(
        "commands.agents.spawning:spawn", "Start a child of an agent, and print its key."
    ),
    "retire": _Lazy("commands.agents.spawning:retire", "End an agent in this workspace."),
    "grant": _Lazy("commands.agents.agents:grant", "Set what an agent may do in this workspace."),
    "mcp": _Lazy("commands.services.web:mcp", "Serve the MCP tools on standard input and output."),
    "workspace": _Lazy(
        "commands.identity.workspaces:workspace", "Create, list and leave workspaces."
    ),
    "org": _Lazy(
        "commands.identity.workspaces:org", "List organizations, and manage their people."
    ),
    "service-key": _Lazy("commands.identity.identity:service_key", "Manage keys for automation."),
    "activity": _Lazy(
        "commands.identity.activity:activity", "Show the changes that agents attempted."
    ),
    "receipts": _Lazy(
        "commands.oversight.receipts:receipts", "Show where a message stands with each agent."
    ),
    "explain": _Lazy(
        "commands.oversight.receipts:explain", "Say why an agent has or has not got a message."
    ),
    "inbox": _Lazy("commands.oversight.receipts:inbox", "Peek at what an agent is owed."),
    "pause": _Lazy("commands.oversight.pauses:pause", "Hold an agent's mail and posts."),
    "paused": _Lazy("commands.oversight.pauses:paused", "Show what is paused."),
    "resume": _Lazy(
        "commands.oversight.pauses:resume", "Resume an agent, or posts that went in circles."
    ),
    "drop": _Lazy("commands.oversight.pauses:drop", "Give up on posts that went in circles."),
    "hop-budget": _Lazy(
        "commands.oversight.pauses:hop_budget", "Set how long agents may talk to each other."
    ),
    "parked": _Lazy("commands.oversight.parked:parked", "List, retry and discard parked messages."),
    "webhook": _Lazy("commands.agents.webhooks:webhook", "Manage the webhook that wakes an agent."),
    "run": _Lazy("commands.run.run:run", "Run any program as an agent, once per turn."),
    "connect": _Lazy("coding.connect:connect", "Connect a coding agent in this project folder."),
    "hook": _Lazy("coding.hook:hook", "Hand mail to a coding agent; its hooks call this."),
    "wait": _Lazy("coding.wait:wait", "Wait for mail, to wake an idle coding agent."),
    "doctor": _Lazy(
        "commands.doctor.doctor:doctor", "Check settings, key, grant and a round trip."
    ),
    "migrate": _Lazy("commands.services.servers:migrate", "Bring the database schema up to date."),
    "bootstrap": _Lazy(
        "commands.services.servers:bootstrap", "Create a workspace and its first admin."
    ),
    "recover": _Lazy("commands.services.servers:recover", "Give a locked-out admin a new key."),
    "ops": _Lazy(
        "commands.ops.command:ops", "Stop a flood, retry set-aside messages, rotate a key."
    ),
    "api": _Lazy("commands.services.servers:api", "Run an API node."),
    "worker": _Lazy("commands.services.servers:worker", "Run a delivery worker."),
    "waker": _Lazy("commands.services.servers:waker", "Run a worker that calls webhooks."),
    "sweeper": _Lazy("commands.services.servers:sweeper", "Run a sweeper."),
    "web": _Lazy("commands.services.web:web", "Run a web node."),
}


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
        with formatter.section("Commands"):
            formatter.write_dl([(name, lazy.summary) for name, lazy in COMMANDS.items()])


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
