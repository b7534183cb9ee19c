"""`compass ops pause`, `paused` and `resume`."""

import click

from compass_cli.commands.ops.console import Console, with_console
from compass_cli.common.output import counted, hint, json_option, say, say_json, say_table
from compass_core.store.oversight import operators

_MOST_LISTED = 10_000

subtree_option = click.option(
    "--subtree", is_flag=True, help="Also every agent under it, or all of a person's agents."
)


@click.command()
@click.argument("name")
@subtree_option
@json_option
@with_console
def pause(console: Console, name: str, subtree: bool, as_json: bool) -> None:
    """Hold the posts of an agent, a person or a service, and an agent's mail.

    Nothing is dropped. Only `compass ops resume` undoes it.
    """
    with console.database.transaction(console.one_workspace()) as conn:
        slug = operators.workspace_slug(conn)
        account = operators.find_account(conn, name)
        changed = operators.pause(conn, account.id, subtree=subtree)
    if as_json:
        say_json({"workspace": slug, "account": account.name, "changed": changed})
        return
    if changed:
        say(f"Paused {_whom(account.name, changed, subtree)} in {slug}. Posts are stored and held.")
    else:
        say(f"An operator had already paused {account.name} in {slug}.")
    hint(f"To undo it: compass ops resume -w {slug} {account.name}{' --subtree' * subtree}")


@click.command()
@click.argument("name")
@subtree_option
@json_option
@with_console
def resume(console: Console, name: str, subtree: bool, as_json: bool) -> None:
    """Lift an operator's pause. Every post that it held is then delivered."""
    with console.database.transaction(console.one_workspace()) as conn:
        slug = operators.workspace_slug(conn)
        account = operators.find_account(conn, name)
        changed, by_owner = operators.resume(conn, account, subtree=subtree)
    if as_json:
        about = {"workspace": slug, "account": account.name}
        say_json(about | {"changed": changed, "still_paused_by_owner": by_owner})
    elif changed:
        say(f"Lifted the pause of {_whom(account.name, changed, subtree)} in {slug}.")
        if by_owner:
            say(f"An owner's own pause still holds {counted(by_owner, 'agent')}.")
    else:
        say(f"No operator had paused {account.name} in {slug}.")


def _whom(name: str, count: int, subtree: bool) -> str:
    return f"{counted(count, 'account')} from {name} down" if subtree else name


@click.command()
@json_option
@with_console
def paused(console: Console, as_json: bool) -> None:
    """Show whom operators have paused."""
    with console.database.transaction(None) as conn:
        found = operators.paused_accounts(conn, _MOST_LISTED)
    accounts = console.accounts(key for key in found if console.covers(key[0]))
    slugs = console.slugs(key[0] for key in accounts)
    rows = sorted((slugs[key[0]], account.name) for key, account in accounts.items())
    if as_json:
        say_json([{"workspace": slug, "account": name} for slug, name in rows])
    elif rows:
        say_table(("WORKSPACE", "ACCOUNT"), rows)
    else:
        say("Nobody is paused by an operator.")
    if len(found) == _MOST_LISTED:
        hint(f"Only the first {_MOST_LISTED} of the fleet were read.")
