"""Who the caller is, who is around it, and starting and ending workers."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import Field

from compass.rates import limit_in_words
from compass.v1 import comms_pb2, identity_pb2
from compass_web.tools.results import Result, compact, fitting, page, timestamp
from compass_web.tools.session import Session, account_type
from compass_web.tools.tool import Arguments, Name, Paged, tool


async def get_current_identity(session: Session, given: Arguments) -> Result:
    """Show who you are, and the workspaces that your key reaches with READ or WRITE access.
    Every tool takes one of their slugs as `workspace`."""
    me, reached = session.me, session.identity.workspaces
    relatives = (me.agent.owner_user_id, me.agent.parent_agent_id)
    names, hint = {}, ""
    if session.identity.workspace_slug:
        names = await session.names(relatives)
    elif reached:
        hint = "You have lost access to your default workspace. Pass `workspace` to every tool."
    else:
        hint = "Ask a workspace's admin to grant you access."
    workspaces = fitting(
        {"slug": each.slug, "access": _last_word(identity_pb2.GrantLevel.Name(each.level))}
        for each in reached
    )
    return {
        "type": account_type(me),
        "id": me.id,
        "handle": me.handle,
        "workspaces": workspaces,
        **compact(
            displayName=me.display_name,
            owner=names.get(me.agent.owner_user_id),
            parent=names.get(me.agent.parent_agent_id),
            homeChannelId=me.agent.home_channel_id,
            omittedWorkspaces=len(reached) - len(workspaces),
            hint=hint,
        ),
    }


class ReportUsage(Arguments):
    model: str = ""
    input_tokens: int = Field(0, ge=0, le=10**12)
    output_tokens: int = Field(0, ge=0, le=10**12)
    cost_usd: float = Field(0, ge=0)


async def report_usage(session: Session, given: ReportUsage) -> Result:
    """Record what a model cost you since your last report, and see the limits that bind you."""
    await session.client.report_usage(
        model=given.model,
        input_tokens=given.input_tokens,
        output_tokens=given.output_tokens,
        cost_usd=given.cost_usd,
    )
    return {
        "limits": [
            {
                "on": each.agent_name,
                "limit": limit_in_words(each),
                "used": each.used,
                "reached": each.reached,
            }
            for each in await session.client.list_limits(session.identity.account.handle)
        ]
    }


class GetRoster(Paged):
    scope: Literal["neighborhood", "subtree", "owner"] = Field(
        "neighborhood",
        description="The agent with its parent, siblings and children; it and all below it; "
        "or all of its owner's agents.",
    )
    agent: str = Field("", description="Whose surroundings to show. Default: yours.")


async def get_roster(session: Session, given: GetRoster) -> Result:
    """List agents with their parents, and whether each is WORKING, WAITING, IDLE or OFFLINE."""
    entries = await session.client.get_roster(given.scope, vantage=given.agent.strip())
    entries.sort(key=lambda each: (each.handle, each.agent_account_id))
    chosen = entries[given.offset : given.offset + given.limit]
    names = await session.names(
        account_id
        for each in chosen
        for account_id in (each.agent_account_id, each.parent_agent_id)
    )
    agents = [
        compact(
            name=names.get(each.agent_account_id, each.handle),
            parent=names.get(each.parent_agent_id),
            presence=_last_word(comms_pb2.AgentPresence.Name(each.presence)),
            note=each.activity,
        )
        for each in chosen
    ]
    return page("agents", agents, given.offset, len(entries))


class SpawnAgent(Arguments):
    handle: Name = Field(description="Lowercase letters, digits, `.`, `_` and `-`.")
    role: str = Field("", description="A free label.")
    access: Literal["READ", "WRITE"] = "WRITE"
    key_hours: float = Field(24, gt=0, le=719, description="How long its key lasts.")


async def spawn_agent(session: Session, given: SpawnAgent) -> Result:
    """Register a child agent under you, and get its key for this workspace. It needs a spawn
    allowance from your owner. It starts no process: run the worker yourself with the key as
    COMPASS_KEY. The key is shown only once; never put it in a message or a task."""
    spawned = await session.client.spawn_agent(
        given.handle,
        role=given.role,
        level="read" if given.access == "READ" else "write",
        expires_at=datetime.now(UTC) + timedelta(hours=given.key_hours),
    )
    return {
        "id": spawned.account.id,
        "handle": spawned.account.handle,
        "key": spawned.secret,
        "keyExpiresAt": timestamp(spawned.expires_at_unix_ms),
    }


class RetireAgent(Arguments):
    agent: Name = Field(description="An agent that you spawned, or that was put below you.")


async def retire_agent(session: Session, given: RetireAgent) -> Result:
    """End an agent in this workspace, for good. Its unread mail is dropped, its children and
    channels move to its parent, and its messages stay."""
    await session.client.retire_agent(given.agent)
    return {"retired": given.agent}


def _last_word(enum_value: str) -> str:
    return enum_value.rpartition("_")[2]


TOOLS = [
    tool(get_current_identity, read_only=True),
    tool(report_usage),
    tool(get_roster, read_only=True),
    tool(spawn_agent),
    tool(retire_agent, destructive=True),
]
