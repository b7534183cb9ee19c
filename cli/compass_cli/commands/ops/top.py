"""`compass ops top`."""

import heapq
from collections.abc import Callable, Mapping
from dataclasses import asdict
from operator import attrgetter
from typing import Any

import click

from compass_cli.commands.ops.console import Console, with_console
from compass_cli.common.output import hint, json_option, say, say_json, say_table
from compass_cli.common.times import Span
from compass_core.store.oversight.load_stats import Key, Load, measure
from compass_core.store.oversight.operators import Account

_MEASURES = {"backlog": attrgetter("backlog"), "rate": attrgetter("posts_per_second")}
_TITLES = {"posts_per_second": "POSTS/S"}
_NOUNS = {"user": "person"}


@click.command(context_settings={"show_default": True})
@click.option("--by", type=click.Choice(list(_MEASURES)), help="Rank by this alone.")
@click.option(
    "-n", "--limit", type=click.IntRange(1, 1_000), default=5, help="Rows for each measure."
)
@click.option("--seconds", type=Span(1, 86_400), default=60, help="The span that rates cover.")
@json_option
@with_console
def top(console: Console, by: str | None, limit: int, seconds: int, as_json: bool) -> None:
    """Show the worst workspaces, channels and accounts by backlog and by rate.

    \b
    UNROUTED  posts that wait for a worker, or are set aside
    HELD      posts held back by a pause or a hop budget
    OWED      deliveries that agents have not acked
    """
    stats = measure(console.database, seconds, console.workspace_id)
    workspaces, channels, accounts = (
        _worst(loads, by, limit) for loads in (stats.workspaces, stats.channels, stats.accounts)
    )
    slugs = console.slugs(key[0] for key in (*workspaces, *channels, *accounts))
    channel_names, named_accounts = console.channels(channels), console.accounts(accounts)

    def rows(
        loads: Mapping[Key, Load], about: Callable[[Key], Mapping[str, Any]]
    ) -> list[dict[str, Any]]:
        return [
            {"workspace": slugs[key[0]], **about(key), **asdict(load)}
            | {"posts_per_second": round(load.posts_per_second, 2)}
            for key, load in loads.items()
        ]

    tables = {
        "workspaces": rows(workspaces, lambda _: {}),
        "channels": rows(channels, lambda key: {"channel": channel_names[key]}),
        "accounts": rows(accounts, lambda key: _about(named_accounts[key])),
    }
    if as_json:
        say_json(tables | {"caveats": stats.caveats})
        return
    if not workspaces:
        quiet = {"backlog": "There is no backlog.", "rate": f"No post in the last {seconds} s."}
        say(quiet[by] if by else " ".join(quiet.values()))
    for table in filter(None, tables.values()):
        header = [_TITLES.get(name, name.upper()) for name in table[0]]
        say_table(header, [["-" if x is None else x for x in row.values()] for row in table])
        say("")
    for caveat in stats.caveats:
        hint(caveat)


def _worst(loads: Mapping[Key, Load], by: str | None, limit: int) -> dict[Key, Load]:
    worst: dict[Key, Load] = {}
    for size in [_MEASURES[by]] if by else _MEASURES.values():
        sizes = {key: size(load) for key, load in loads.items() if size(load)}
        worst |= {key: loads[key] for key in heapq.nlargest(limit, sizes, sizes.__getitem__)}
    return worst


def _about(account: Account) -> dict[str, str | None]:
    paused_by = "operator" if account.paused_by_operator else "owner" if account.paused else None
    kind = _NOUNS.get(account.kind, account.kind)
    return {"account": account.name, "kind": kind, "paused_by": paused_by}
