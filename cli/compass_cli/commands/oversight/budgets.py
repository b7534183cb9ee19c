"""`compass usage` and `limit`."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from compass.rates import KIND_NAMES, KINDS, amount_in_words, dollars, limit_in_words, parse_amount
from compass.v1 import budgets_pb2 as pb
from compass_cli.common.names import handle
from compass_cli.common.output import (
    json_option,
    local_time,
    say,
    say_json,
    say_table,
    with_numbers,
)
from compass_cli.common.session import with_client
from compass_cli.common.times import Span, since_option
from compass_client import Client

_RATE = re.compile(r"(?P<amount>.+?)(?:/|per |an? |every ) *(?P<period>.+)", re.IGNORECASE)
_PERIOD = Span(1, 366 * 86_400)
_NONE = "none"

optional_agent = click.argument("name", metavar="[AGENT]", required=False, callback=handle)


class RateType(click.ParamType[tuple[float, float] | str]):
    name = "rate"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, float] | str:
        if (typed := str(value).strip()).lower() in (_NONE, "off"):
            return _NONE
        found = _RATE.fullmatch(typed)
        if not found or (amount := parse_amount(found["amount"])) is None:
            self.fail(f"{typed!r} is not a rate like 60/min, 2M/day or 5/12h, or none.", param, ctx)
        period = found["period"] if found["period"][0].isdigit() else f"1{found['period']}"
        return amount, _PERIOD.convert(period, param, ctx)


@click.command()
@optional_agent
@since_option("24h")
@json_option
@with_client
async def usage(client: Client, name: str | None, since: datetime, as_json: bool) -> None:
    """Sum what agents have reported, by agent, subtree and model. AGENT narrows it to a subtree."""
    found = await client.get_usage(since=since, agent=name or "")
    if as_json:
        say_json(with_numbers(found))
        return
    start = local_time(int(since.timestamp() * 1000))
    if not found.total.reports:
        say(f"No usage was reported since {start}.")
        return
    say(f"Since {start}: {usage_in_words(found.total)}.")
    say("")
    say_table(
        ("AGENT", "INPUT", "OUTPUT", "COST", "SUBTREE'S TOKENS", "SUBTREE'S COST"),
        [
            (each.agent_name, *_cells(each.own), f"{tokens_of(sub):,}", dollars(sub.cost_usd))
            for each in found.agents
            for sub in [each.subtree]
        ],
    )
    say("")
    rows = [(each.model or "(unnamed)", *_cells(each.usage)) for each in found.models]
    say_table(("MODEL", "INPUT", "OUTPUT", "COST"), rows)


def tokens_of(used: pb.Usage) -> int:
    return used.input_tokens + used.output_tokens


def usage_in_words(used: pb.Usage) -> str:
    return f"{amount_in_words('tokens', tokens_of(used))}, {dollars(used.cost_usd)}"


def _cells(used: pb.Usage) -> tuple[str, str, str]:
    return f"{used.input_tokens:,}", f"{used.output_tokens:,}", dollars(used.cost_usd)


@click.command()
@optional_agent
@click.option("--posts", type=RateType(), help="Such as 60/min. `none` clears one.")
@click.option("--turns", type=RateType(), help="Such as 500/day.")
@click.option("--tokens", type=RateType(), help="Such as 2M/day.")
@click.option("--cost", type=RateType(), help="In US dollars, such as 20/day.")
@click.option("--clear", is_flag=True, help="Clear all its others.")
@json_option
@with_client
async def limit(
    client: Client, /, name: str | None, clear: bool, as_json: bool, **given: Any
) -> None:
    """Show or set limits on an agent's whole subtree. At a limit, its mail waits."""
    rates = {kind: rate for kind, rate in given.items() if isinstance(rate, tuple)}
    cleared = [kind for kind in KINDS if kind not in rates and (clear or given[kind])]
    if not (rates or cleared):
        found = await client.list_limits(name or "")
    elif name:
        found = await client.set_limits(name, **rates, clear=cleared)
    else:
        raise click.UsageError("Give the AGENT whose subtree is to be limited.")
    if as_json:
        say_json([with_numbers(each) for each in found])
    elif found:
        _say_limits(found)
    else:
        say(f"No limit binds @{name}." if name else "No limits are set.")


def _say_limits(limits: Sequence[pb.Limit]) -> None:
    rows = []
    for each in limits:
        kind, ends_at = KIND_NAMES[each.rate.kind], each.period_ends_at_unix_ms
        rate = limit_in_words(each)
        used = amount_in_words(kind, each.used) + ", reached" * each.reached
        rows.append((each.agent_name, rate, used, local_time(ends_at) if ends_at else ""))
    say_table(("ON", "LIMIT", "USED", "PERIOD ENDS"), rows)
