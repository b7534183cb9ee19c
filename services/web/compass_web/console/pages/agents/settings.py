"""An agent's settings in this workspace: its limits, its attention and its place in the tree."""

from collections.abc import Iterable

from starlette.responses import Response

from compass import rates
from compass.spans import DAY
from compass.v1 import budgets_pb2 as pb
from compass_client import InvalidArgument, PermissionDenied
from compass_web.console.names import Names, as_name, read_names
from compass_web.console.pages.agents.controls import agents_under
from compass_web.console.statuses import Status, read_status
from compass_web.console.visit import Visit, action, page

_PERIODS = 60, 3_600, DAY, 7 * DAY, 30 * DAY


def _limit_fields(status: Status, limits: Iterable[pb.Limit]) -> dict[str, str]:
    """What the form holds for the limits that are set on the agent itself."""
    own = {
        each.rate.kind: each.rate
        for each in limits
        if each.agent_account_id == status.agent.agent_account_id
    }
    fields = {}
    for name, kind in rates.KINDS.items():
        rate = own.get(kind)
        fields[name] = f"{rate.amount:,.9f}".rstrip("0").removesuffix(".") if rate else ""
        fields[f"{name}_period"] = str(rate.period_seconds if rate else DAY)
    return fields


def _parent_name(names: Names, account_id: str) -> str:
    account = names.accounts.get(account_id)
    parent = account and names.accounts.get(account.agent.parent_agent_id)
    return names.of(parent) if parent else ""


async def _show(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    is_mine = status.agent.owner_handle == visit.me.handle
    if not (is_mine or visit.is_admin):
        raise PermissionDenied("An agent's settings are for its owner or an admin.")
    names, limits = await read_names(visit), await visit.client.list_limits(status.name)
    account_id = status.agent.agent_account_id
    return visit.render(
        "agents/settings.html",
        status=status,
        is_mine=is_mine,
        # An admin may oversee an agent that they do not see.
        account=names.accounts.get(account_id),
        below=agents_under(names, account_id),
        parent=_parent_name(names, account_id),
        limits=limits,
        fields=_limit_fields(status, limits),
        periods=_PERIODS,
        rates=rates,
    )


async def _set_limits(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    stored = _limit_fields(status, await visit.client.list_limits(status.name))
    edits = visit.edits(rates.parse_amount, **stored)
    fields = stored | edits
    wanted, cleared = {}, []
    for kind in rates.KINDS:
        typed, period = fields[kind].strip(), fields[f"{kind}_period"]
        if not edits.keys() & {kind, f"{kind}_period"}:
            continue
        if not typed:
            cleared.append(kind)
        elif (amount := rates.parse_amount(typed)) is None or not period.isdecimal():
            raise InvalidArgument(
                f"{typed!r} is no limit on {kind}. Give a number like 500 or 2M, or empty the box."
            )
        else:
            wanted[kind] = amount, int(period[:12])
    await visit.client.set_limits(status.name, **wanted, clear=cleared)
    return visit.done("The limits are saved.")


async def _set_attention(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    is_narrow = visit.field("attention") == "mentions"
    await visit.client.set_attention(status.name, "mentions" if is_narrow else "all")
    return visit.done("Its attention is saved.")


async def _set_hop_budget(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    account = (await read_names(visit)).accounts.get(status.agent.agent_account_id)
    stored = str((account and account.agent.hop_budget) or "")
    typed = visit.edits(rates.parse_amount, hops=stored).get("hops", stored).strip()
    hops = rates.parse_amount(typed) or 0.0
    if typed and not (hops.is_integer() and 0 < hops < 2**32):
        raise InvalidArgument(
            f"{typed!r} is no hop budget. Give a whole number, or leave it empty."
        )
    await visit.client.set_hop_budget(status.name, int(hops) or None)
    return visit.done("The hop budget is saved.")


async def _move(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    stored = _parent_name(await read_names(visit), status.agent.agent_account_id)
    parent = visit.edits(as_name, parent=stored).get("parent", stored).strip().removeprefix("@")
    await visit.client.move_agent(status.name, parent=parent or None)
    return visit.done(f"It is now under @{parent}." if parent else "It is now at the top.")


ROUTES = [
    page("/agent/{id}/settings", _show),
    action("/agent/{id}/limits", _set_limits),
    action("/agent/{id}/attention", _set_attention),
    action("/agent/{id}/hop-budget", _set_hop_budget),
    action("/agent/{id}/move", _move),
]
