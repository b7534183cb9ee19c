"""A team's agents: their places, labels and limits."""

from collections.abc import Sequence

from compass.rates import KIND_NAMES, KINDS, rate_in_words
from compass.v1 import budgets_pb2, comms_pb2, identity_pb2
from compass.v1 import team_pb2 as pb
from compass_core.caller import Level
from compass_core.db.queries import load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.rules.handles import check_new_handle
from compass_core.rules.names import check_label, quoted
from compass_core.store.agents import agents, retiring
from compass_core.store.base import accounts, events, identities
from compass_core.store.budgets import limits
from compass_core.store.identity import grants
from compass_core.store.teams.run import Run, at

_SQL = load_queries(__file__)

_FACT_KINDS = "agent", "role", "display name", "limit"


def apply(run: Run, wanted: Sequence[pb.TeamAgent]) -> None:
    for agent in wanted:
        with at(agent.line):
            account = _place(run, agent)
            _label(run, account, agent)
            _limit(run, account, agent.limits)
    kept = set(run.agent_ids.values())
    for agent_id in run.subjects(*_FACT_KINDS):
        if agent_id in kept:
            continue
        if (dropped := run.standing.accounts.get(agent_id)) is None:
            _forget(run, agent_id)
        elif run.made_of(agent_id, "agent"):
            run.doom(agent_id)
        else:
            _label(run, dropped, pb.TeamAgent())
            _limit(run, dropped, ())


def prune(run: Run) -> None:
    for agent_id in sorted(set(run.subjects("agent")) - set(run.agent_ids.values())):
        handle = run.standing.accounts[agent_id].handle
        if run.prunes(("agent", agent_id, ""), f"agent {handle}"):
            retiring.retire_agent(run.conn, run.caller, handle, run.limits)
            _forget(run, agent_id)


def _forget(run: Run, agent_id: str) -> None:
    for fact in run.made_of(agent_id, *_FACT_KINDS):
        run.forget(fact)


def _place(run: Run, agent: pb.TeamAgent) -> comms_pb2.Account:
    conn, caller, handle = run.conn, run.caller, agent.handle
    if handle in run.agent_ids:
        raise InvalidArgument(f"The agent {quoted(handle)} is there twice. Keep one.")
    if agent.parent and agent.parent not in run.agent_ids:
        raise InvalidArgument(f"The parent {quoted(agent.parent)} must come before its reports.")
    place = f"under {agent.parent}" if agent.parent else "at the root"
    if is_new := (account := run.standing.agents.get(handle)) is None:
        check_new_handle(handle, run.limits)
        if elsewhere := identities.find_agent(conn, caller, handle):
            account = _bring_in(run, elsewhere)
            place += ", which you had outside this workspace"
        else:
            request = comms_pb2.CreateAgentRequest(handle=handle, parent_handle=agent.parent)
            account = agents.create_agent(conn, caller, request, run.limits)
        run.standing.accounts[account.id] = account
        run.made(("agent", account.id, ""), f"agent {handle} {place}")
    assert account is not None
    if account.agent.parent_agent_id != run.agent_ids.get(agent.parent, ""):
        move = comms_pb2.ReparentAgentRequest(agent_handle=handle, new_parent_handle=agent.parent)
        agents.reparent_agent(conn, caller, move, run.limits)
        if not is_new:
            run.changed(f"agent {handle}: now {place}")
    run.agent_ids[handle] = account.id
    return account


def _bring_in(run: Run, agent: identities.AgentIdentity) -> comms_pb2.Account:
    if run.caller.level is not Level.ADMIN:
        raise FailedPrecondition(
            f"You have an agent {quoted(agent.handle)} outside this workspace. Have an admin run "
            f"`compass grant {run.caller.handle}/{agent.handle} write`, or choose another name."
        )
    request = identity_pb2.SetAgentGrantRequest(
        agent_handle=agent.handle, level=identity_pb2.GRANT_LEVEL_WRITE
    )
    grants.set_agent_grant(run.conn, run.caller, request, run.limits)
    return accounts.load(run.conn, agent.id)


def _label(run: Run, account: comms_pb2.Account, agent: pb.TeamAgent) -> None:
    role = agent.role if agent.HasField("role") else None
    display_name = agent.display_name if agent.HasField("display_name") else None
    for kind, query, now, text in (
        ("role", "SetRole", account.agent.role, role),
        ("display name", "SetDisplayName", account.display_name, display_name),
    ):
        fact, words = (kind, account.id, ""), f"agent {account.handle}: {kind} "
        if text == now:
            continue
        if text is None:
            if not run.prunes(fact, words + quoted(now), holds=bool(now)):
                continue
        elif now:
            run.changed(f"{words}{quoted(text)}, was {quoted(now)}")
        else:
            run.made(fact, words + quoted(text))
        check_label(text or "", kind)
        _SQL[query].run(run.conn, id=account.id, text=text or "")
        events.record(run.conn, "account_changed", account.id)


def _limit(run: Run, account: comms_pb2.Account, wanted: Sequence[pb.TeamLimit]) -> None:
    now, words = run.standing.limits[account.id], f"agent {account.handle}: limit of "

    def send(request: budgets_pb2.SetLimitsRequest) -> None:
        request.agent_handle = account.handle
        run.affected.update(limits.set_limits(run.conn, run.caller, request)[1])

    for each in wanted:
        kind, rate = (
            KIND_NAMES.get(each.rate.kind, ""),
            (each.rate.amount, each.rate.period_seconds),
        )
        if now.get(kind) == rate:
            continue
        with at(each.line):
            send(budgets_pb2.SetLimitsRequest(rates=[each.rate]))
        if kind in now:
            run.changed(
                f"{words}{rate_in_words(kind, *rate)}, was {rate_in_words(kind, *now[kind])}"
            )
        else:
            run.made(("limit", account.id, kind), words + rate_in_words(kind, *rate))
    kept = {each.rate.kind for each in wanted}
    for fact in run.made_of(account.id, "limit"):
        old = rate_in_words(kind, *now[kind]) if (kind := fact[2]) in now else ""
        if KINDS[kind] not in kept and run.prunes(fact, words + old, holds=bool(old)):
            send(budgets_pb2.SetLimitsRequest(clear=[KINDS[kind]]))
