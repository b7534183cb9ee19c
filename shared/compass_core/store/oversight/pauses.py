"""Pausing agents, hop budgets, and the posts that either has held back."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.database import route_after_commit
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument, NotFound
from compass_core.rules.message_ids import named_messages
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page, Paging
from compass_core.settings import Limits
from compass_core.store.agents import overseen
from compass_core.store.base import access, accounts

_SQL = load_queries(__file__)

_LARGEST_BUDGET = 1_000_000


def set_paused(conn: Connection, caller: Caller, request: pb.SetAgentPausedRequest) -> list[str]:
    """Return the agents that this changed."""
    typed = request.agent_handle
    agent_ids = overseen.chosen(
        conn, caller, typed, "pause", subtree=request.subtree, everyone=request.all
    )
    if typed and not request.paused and _SQL["IsPausedByOperator"].value(conn, id=agent_ids[0]):
        raise FailedPrecondition(
            f"An operator of this service paused {quoted(typed)}, and nothing is "
            "lost meanwhile. Ask them to run `compass ops resume`."
        )
    return set_all_paused(conn, agent_ids, request.paused)


def set_all_paused(conn: Connection, agent_ids: Collection[str], paused: bool) -> list[str]:
    rows = _SQL["SetPaused"].rows(conn, agent_ids=id_array(agent_ids), paused=paused)
    if changed := [row.id for row in rows if not row.paused_by_operator]:
        follow_change(conn, changed, resumed=() if paused else changed)
    return changed


def pause_as_stopped(conn: Connection, agent_ids: Collection[str]) -> None:
    set_all_paused(conn, agent_ids, True)
    _SQL["MarkStopped"].run(conn, agent_ids=id_array(agent_ids))


def follow_change(conn: Connection, changed: Collection[str], resumed: Collection[str]) -> None:
    """After accounts were paused or resumed: release posts, and let watchers and nodes know."""
    if resumed:
        _route(conn, _SQL["ReleasePostsOfResumed"].column(conn, agent_ids=id_array(resumed)))
    _SQL["RecordPauses"].run(conn, agent_ids=id_array(changed))
    access.recheck_agents(conn, changed)


def release_stragglers(conn: Connection) -> int:
    """Posts that are still put by although their author has been resumed."""
    authors = _SQL["ResumedAuthorsWithPosts"].column(conn)
    return _route(conn, _SQL["ReleasePostsOfResumed"].column(conn, agent_ids=id_array(authors)))


def set_hop_budget(conn: Connection, caller: Caller, request: pb.SetHopBudgetRequest) -> None:
    if request.hops > _LARGEST_BUDGET:
        raise InvalidArgument(
            f"A hop budget of {request.hops} is over the limit of {_LARGEST_BUDGET}. Lower it."
        )
    typed = request.agent_handle
    agent = accounts.resolve_own_agents(conn, caller, [typed])[typed]
    _SQL["SetHopBudget"].run(conn, agent_id=agent.id, hops=request.hops or None)


def list_paused_posts(conn: Connection, caller: Caller, paging: Paging) -> Page[pb.PausedPost]:
    rows = _SQL["PausedPosts"].rows(
        conn, **overseen.whose(caller), after=paging.after_id(), most=paging.most_rows
    )
    return paging.page(rows, lambda row: row.message_id, _to_paused_post)


def resume_posts(
    conn: Connection, caller: Caller, message_ids: Sequence[str], limits: Limits
) -> None:
    ids = named_messages(limits, message_ids)
    channel_ids = _SQL["ResumePosts"].column(conn, **overseen.whose(caller), ids=id_array(ids))
    _check_all_held(ids, _route(conn, channel_ids), "resumed")


def drop_posts(
    conn: Connection, caller: Caller, message_ids: Sequence[str], limits: Limits
) -> None:
    ids = named_messages(limits, message_ids)
    dropped = _SQL["DropPosts"].run(conn, **overseen.whose(caller), ids=id_array(ids))
    _check_all_held(ids, dropped, "dropped")


def _check_all_held(message_ids: Collection[str], found: int, done: str) -> None:
    if not message_ids:
        raise InvalidArgument("The request names no post. List the paused posts for their ids.")
    if found < len(message_ids):
        raise NotFound(
            "Not all of those are posts of your agents that a loop or a storm has held, so none "
            f"was {done}. List the paused posts; those of a paused agent go when it is resumed."
        )


def _route(conn: Connection, channel_ids: list[str]) -> int:
    for channel_id in channel_ids:
        route_after_commit(conn, channel_id)
    return len(channel_ids)


def _to_paused_post(row: AnyRow) -> pb.PausedPost:
    return pb.PausedPost(
        message_id=row.message_id,
        channel_id=row.channel_id,
        author_account_id=row.author_id,
        author_handle=row.author_handle,
        owner_handle=row.owner_handle,
        root_message_id=row.chain_id,
        hops=row.hops,
        over_budget=row.over_budget,
        over_limit=row.limited_by is not None,
        storm=row.root_id is not None,
        paused_at_unix_ms=int(row.paused_at.timestamp() * 1000),
    )
