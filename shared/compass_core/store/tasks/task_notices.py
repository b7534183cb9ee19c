"""The messages that `notify` sends. They are the caller's own DMs, so hops count as usual."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.settings import Limits
from compass_core.store.base.accounts import Named
from compass_core.store.channels import dms
from compass_core.store.messages import posts
from compass_core.store.tasks import task_assignees

_SQL = load_queries(__file__)

_MOST_MENTIONS = 32
_MOST_QUOTED_CHARACTERS = 2_000


def tell_assignee(conn: Connection, caller: Caller, task: pb.Task, limits: Limits) -> None:
    if task.assignee.id in ("", caller.id):
        return
    news = f"Task #{task.number} is assigned to you"
    if not _tell(conn, caller, task.assignee.id, news, task.title, limits):
        raise FailedPrecondition(
            f"You share no channel with {task.assignee.handle}, so you cannot send it a message. "
            "Nothing was changed. Leave out notify, or ask a person."
        )


def tell_mentioned(
    conn: Connection,
    caller: Caller,
    task: pb.Task,
    comment: str,
    mentions: Collection[str],
    limits: Limits,
    *,
    is_repeat: bool,
) -> list[str]:
    """Returns the mentions for which nobody is told."""
    if len(mentions) > _MOST_MENTIONS:
        raise InvalidArgument(
            f"The comment has {len(mentions)} mentions; with notify, the limit is "
            f"{_MOST_MENTIONS}. Post in a channel instead."
        )
    unresolved, told = [], {caller.id}
    for mention in sorted(mentions):
        agent = task_assignees.mentioned_agent(conn, caller, mention)
        if agent and agent.id not in told:
            news = f"@{agent.handle}, you are mentioned in a comment on task #{task.number}"
            words = f"{task.title}\n\n{comment}"
            if _tell(conn, caller, agent.id, news, words, limits, send=not is_repeat):
                told.add(agent.id)
        if not (agent and agent.id in told):
            unresolved.append(mention)
    return unresolved


def _tell(
    conn: Connection,
    caller: Caller,
    account_id: str,
    news: str,
    words: str,
    limits: Limits,
    *,
    send: bool = True,
) -> bool:
    """Whether the caller may tell that account."""
    row = _SQL["Recipient"].one(conn, caller_id=caller.id, id=account_id)
    if send and row.is_seen:
        channel_id, _ = dms.ensure_dm(conn, caller, Named(*row[:4]), limits)
        posts.post_text(conn, caller, channel_id, f"{news}:\n\n{_quoted(words)}")
    elif send and not caller.is_agent:
        # A DM would open a way to another person's agent, and so would any words of the caller's.
        posts.post_text(conn, posts.SYSTEM, row.home_channel_id, f"{news} by `{caller.handle}`.")
    # A notice counts no hops, so two agents could keep each other going with them.
    return row.is_seen or not caller.is_agent


def _quoted(words: str) -> str:
    """So that its mentions steer nobody."""
    shown = words[:_MOST_QUOTED_CHARACTERS] + "…" * (len(words) > _MOST_QUOTED_CHARACTERS)
    return "\n".join(f"> {line}".rstrip() for line in re.split(r"\r\n?|\n", shown))
