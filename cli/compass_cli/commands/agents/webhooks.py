"""`compass webhook`."""

import sys

import click

from compass.v1 import webhook_pb2 as pb
from compass.v1.notify_pb2 import Notifier
from compass_cli.common.names import agent_argument, handle
from compass_cli.common.output import (
    as_dict,
    counted,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import with_client
from compass_client import Client

# Above the server's limit, so an endless input is refused and not hoarded.
_MOST_INPUT_CHARACTERS = 10_000
_INACTIVE = "paused, suspended, or without a grant or a key"
_FAILURES = {
    pb.WAKE_OUTCOME_FORBIDDEN: "not a public address; see COMPASS_WEBHOOK_ALLOWED_NETWORKS",
    pb.WAKE_OUTCOME_UNRESOLVED: "no such host",
    pb.WAKE_OUTCOME_UNREACHABLE: "could not connect",
    pb.WAKE_OUTCOME_UNTRUSTED: "TLS or its certificate failed",
    pb.WAKE_OUTCOME_TIMEOUT: "no answer in time",
    pb.WAKE_OUTCOME_MALFORMED: "no valid HTTP answer",
    pb.WAKE_OUTCOME_UNREADABLE: "its key is not in COMPASS_ENCRYPTION_KEYS; set the webhook again",
}


@click.group(invoke_without_command=True)
@click.pass_context
def webhook(ctx: click.Context) -> None:
    """Manage the webhook that wakes an agent.

    It is called while the agent is owed mail and is not listening.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_webhooks)


def read_url(_ctx: click.Context, _param: click.Parameter, typed: str) -> str:
    """Read before the event loop starts, which would keep Ctrl-C from interrupting it."""
    return sys.stdin.readline(_MOST_INPUT_CHARACTERS) if typed == "-" else typed


@webhook.command("set")
@agent_argument
@click.argument("url", callback=read_url)
@json_option
@with_client
async def set_webhook(client: Client, name: str, url: str, as_json: bool) -> None:
    """Give an agent a webhook, and print its new signing secret.

    A URL of - is read from stdin, which keeps a token in it out of the shell's history.
    """
    made = await client.set_webhook(name, url)
    if as_json:
        say_json(as_dict(made.webhook, secret=made.secret))
        return
    say(made.secret)
    hint(f"That secret signs the calls to {made.webhook.origin}. It is not shown again.")
    if not made.webhook.active:
        hint(f"@{name} is not woken for now: it is {_INACTIVE}.")


@webhook.command("list")
@click.argument("name", metavar="[AGENT]", required=False, callback=handle)
@json_option
@with_client
async def list_webhooks(client: Client, name: str | None, as_json: bool) -> None:
    """List your agents' webhooks, and how the last call of each went."""
    webhooks = await client.list_webhooks(name or "")
    if as_json:
        say_json([_as_dict(each) for each in webhooks])
    elif not webhooks:
        say("There is no webhook. Add one with `compass webhook set AGENT URL`.")
    else:
        say_table(
            ("AGENT", "ORIGIN", "STATE", "LAST CALL"),
            (
                (each.agent_handle, each.origin or "unreadable", _state(each), last_call(each))
                for each in webhooks
            ),
        )


@webhook.command()
@agent_argument
@with_client
async def delete(client: Client, name: str) -> None:
    """Remove an agent's webhook. Its mail still waits for it."""
    deleted = await client.delete_webhook(name)
    say(f"Deleted the webhook of @{name}." if deleted else f"@{name} has no webhook.")


def _as_dict(webhook: pb.Webhook) -> dict[str, object]:
    last = as_dict(webhook.last_attempt) if webhook.HasField("last_attempt") else None
    return as_dict(webhook, last_attempt=last)


def _state(webhook: pb.Webhook) -> str:
    if not webhook.active:
        return f"off: {_INACTIVE}"
    if not webhook.attempts:
        return "ready"
    due = local_time(webhook.next_attempt_at_unix_ms)
    return f"{counted(webhook.attempts, 'call')} so far, next at {due}"


def last_call(webhook: pb.Webhook | Notifier) -> str:
    if not webhook.HasField("last_attempt"):
        return "none"
    last = webhook.last_attempt
    result = _FAILURES.get(last.outcome, f"HTTP {last.http_status}")
    return f"{local_time(last.at_unix_ms)}, {result}"
