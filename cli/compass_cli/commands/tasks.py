"""`compass task`."""

import re

import click

from compass.v1 import task_pb2
from compass_cli.common.names import handle
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.typed_text import TakesQuery, TakesText, option_text, required_text
from compass_cli.common.unresolved import nearest
from compass_client import Client

_STATUS_HELP = "todo, in-progress, blocked, done or canceled."

_task_argument = click.argument("number", metavar="TASK")
_text_argument = click.argument("text", nargs=-1, callback=required_text)
_assignee_option = click.option(
    "--assignee", metavar="WHO", callback=handle, help="A person, an agent, or owner/agent."
)
_notify_option = click.option("--notify", is_flag=True, help="Send the new assignee a message.")
_request_id_option = click.option(
    "--request-id", metavar="ID", default="", help="A repeat with the same ID adds nothing."
)


@click.group()
def task() -> None:
    """Create, assign, find and discuss tasks. TASK is a number, such as 12."""


@task.command("create", cls=TakesText)
@click.argument("title", nargs=-1, callback=required_text)
@click.option(
    "--description", default="", callback=option_text, help="At length; - reads standard input."
)
@click.option("--status", default="todo", help=_STATUS_HELP)
@click.option("--milestone", default="", help="Any name; tasks that share it belong together.")
@click.option("--owner-label", default="", help="Free text. It does not assign the task.")
@_assignee_option
@_notify_option
@_request_id_option
@as_option
@json_option
@with_client
async def create(
    client: Client,
    title: str,
    description: str,
    status: str,
    milestone: str,
    owner_label: str,
    assignee: str | None,
    notify: bool,
    request_id: str,
    agent: str | None,
    as_json: bool,
) -> None:
    """Create a task. Assigning it grants nothing, and without --notify tells nobody."""
    async with acting_as(client, agent) as actor:
        created = await actor.create_task(
            title,
            description=description,
            status=status,
            milestone=milestone,
            owner_label=owner_label,
            assignee=assignee,
            notify=notify,
            client_request_id=request_id,
        )
    _say_task(created, as_json)


@task.command("update")
@_task_argument
@click.option("--title", callback=option_text, help="A new title.")
@click.option(
    "--description", callback=option_text, help="A new description; - reads standard input."
)
@click.option("--status", help=_STATUS_HELP)
@click.option("--milestone", help="A new milestone.")
@click.option("--owner-label", help="Free text. It does not assign the task.")
@_assignee_option
@click.option("--unassign", is_flag=True, help="Leave it with no assignee.")
@_notify_option
@click.option(
    "--if-revision",
    type=click.IntRange(1, 2**63 - 1),
    metavar="N",
    help="Change nothing unless it is still at this revision, as `task show` gives it.",
)
@as_option
@json_option
@with_client
async def update(
    client: Client,
    /,
    number: str,
    assignee: str | None,
    unassign: bool,
    notify: bool,
    if_revision: int | None,
    agent: str | None,
    as_json: bool,
    **texts: str | None,
) -> None:
    """Change the fields that you give. An empty value, such as --milestone '', clears one."""
    if assignee and unassign:
        raise click.UsageError("Give either --assignee or --unassign.")
    if not (assignee or unassign) and all(text is None for text in texts.values()):
        raise click.UsageError("There is nothing to change. Give an option, such as --status done.")
    async with acting_as(client, agent) as actor:
        updated = await actor.update_task(
            number,
            assignee=None if unassign else assignee or ...,
            expected_revision=if_revision,
            notify=notify,
            **texts,
        )
    _say_task(updated, as_json)


@task.command("claim")
@_task_argument
@as_option
@json_option
@with_client
async def claim(client: Client, number: str, agent: str | None, as_json: bool) -> None:
    """Take a task, if nobody has it. Otherwise the exit status is 1."""
    async with acting_as(client, agent) as actor:
        claimed = await actor.claim_task(number)
    _say_task(claimed, as_json)


@task.command("search", cls=TakesQuery)
@click.argument("query", nargs=-1, callback=required_text)
@click.option("--limit", type=click.IntRange(1, 200), default=20, show_default=True)
@json_option
@with_client
async def search(client: Client, query: str, limit: int, as_json: bool) -> None:
    """Search titles, descriptions, comments and numbers. QUERY is as for `compass search`."""
    found = await client.search_tasks(query, limit=limit)
    _say_tasks(found, as_json)
    if not found:
        hint("Nothing matches.")


@task.command("list")
@_assignee_option
@click.option("--mine", is_flag=True, help="Only those assigned to you.")
@click.option("--unassigned", is_flag=True, help="Only those with no assignee.")
@click.option("--status", multiple=True, help=f"{_STATUS_HELP} Repeat it for several.")
@click.option("--milestone", help="Only this milestone's; '' for those with none.")
@click.option("-n", "--limit", type=click.IntRange(1), help="Only this many of the newest.")
@json_option
@with_client
async def list_tasks(
    client: Client,
    assignee: str | None,
    mine: bool,
    unassigned: bool,
    status: tuple[str, ...],
    milestone: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List tasks, newest first."""
    if bool(assignee) + mine + unassigned > 1:
        raise click.UsageError("Give only one of --assignee, --mine and --unassigned.")
    found = await client.list_tasks(
        assignee=None if unassigned else assignee or ...,
        assigned_to_me=mine,
        status=[each for typed in status for each in typed.split(",")],
        milestone=milestone,
        limit=limit,
        with_totals=True,
    )
    _say_tasks(found, as_json)
    totals = (f"{count} {name.replace('_', '-')}" for name, count in found.totals.items() if count)
    hint(f"In all: {', '.join(totals) or 'none'}.")


def _say_tasks(found: list[task_pb2.Task], as_json: bool) -> None:
    if as_json:
        say_json([as_dict(each) for each in found])
        return
    say_table(
        ("TASK", "STATUS", "ASSIGNEE", "MILESTONE", "TITLE"),
        ((f"#{t.number}", _status(t), _assignee(t), t.milestone, t.title) for t in found),
    )


@task.command("show")
@_task_argument
@json_option
@with_client
async def show(client: Client, number: str, as_json: bool) -> None:
    """Show a task with its description, comments and plans."""
    shown = await client.get_task(number)
    comments = await client.list_task_comments(shown)
    if as_json:
        say_json(as_dict(shown, comments=[as_dict(each) for each in comments]))
        return
    say(summary(shown))
    for label, value in ("Milestone", shown.milestone), ("Owner", shown.owner_label):
        if value:
            say(f"{label}: {value}")
    say(f"Created {local_time(shown.created_at_unix_ms)} by @{shown.created_by_handle}")
    say(f"Revision: {shown.revision}")
    _say_indented(shown.description)
    for each in comments:
        notes = "  [plan]" * (each.kind == task_pb2.TASK_COMMENT_KIND_PLAN)
        notes += "  [edited]" * bool(each.edited_at_unix_ms)
        say("")
        say(f"{local_time(each.created_at_unix_ms)}  {each.id}  @{each.author_handle}{notes}")
        _say_indented(each.body)


@task.command("comment", cls=TakesText)
@_task_argument
@_text_argument
@click.option("--plan", is_flag=True, help="Mark it as a plan.")
@click.option("--notify", is_flag=True, help="Steer the agents that it mentions.")
@_request_id_option
@as_option
@with_client
async def comment(
    client: Client,
    number: str,
    text: str,
    plan: bool,
    notify: bool,
    request_id: str,
    agent: str | None,
) -> None:
    """Append a comment, and print its id. Without TEXT, it is read from standard input."""
    async with acting_as(client, agent) as actor:
        added = await actor.comment_on_task(
            number, text, plan=plan, notify=notify, client_request_id=request_id
        )
    say(added.id)
    if added.unresolved_mentions:
        agents = [each.handle for each in await client.list_task_assignees() if "/" in each.handle]
        for mention in added.unresolved_mentions:
            hint(f"@{mention} was not told. {nearest(mention, agents)}".strip())


@task.command("edit-comment", cls=TakesText)
@click.argument("comment_id", metavar="COMMENT")
@_text_argument
@with_client
async def edit_comment(client: Client, comment_id: str, text: str) -> None:
    """Replace the text of your own comment or plan. Agents can only append."""
    say((await client.update_task_comment(comment_id, text)).id)


@task.command("assignees")
@json_option
@with_client
async def assignees(client: Client, as_json: bool) -> None:
    """List the people and agents that tasks can be assigned to."""
    found = sorted(await client.list_task_assignees(), key=lambda each: each.handle)
    if as_json:
        say_json([as_dict(each) for each in found])
        return
    say_table(
        ("ASSIGNEE", "TYPE", "AVAILABLE", "NAME"),
        (
            (
                each.handle,
                "person" if each.type == task_pb2.ASSIGNEE_TYPE_USER else "agent",
                "yes" if each.available else "no",
                each.display_name,
            )
            for each in found
        ),
    )


def summary(each: task_pb2.Task) -> str:
    return f"Task #{each.number} ({_status(each)}, {_assignee(each)}): {each.title}"


def _say_task(each: task_pb2.Task, as_json: bool) -> None:
    if as_json:
        say_json(as_dict(each))
    else:
        say(summary(each))


def _say_indented(text: str) -> None:
    """So that it cannot pass for the heading of another comment."""
    for line in re.split(r"\r?\n", text) if text else ():
        say(f"  {line}")


def _status(each: task_pb2.Task) -> str:
    name = task_pb2.TaskStatus.Name(each.status)
    return name.removeprefix("TASK_STATUS_").lower().replace("_", "-")


def _assignee(each: task_pb2.Task) -> str:
    if not each.HasField("assignee"):
        return "unassigned"
    return f"@{each.assignee.handle}" + ("" if each.assignee.available else " [unavailable]")
