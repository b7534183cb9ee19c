"""Counts what agents spend against the limits over them, and acts on what that changes."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import Connection

from compass_core.db.database import route_after_commit
from compass_core.db.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.store.base import access, accounts

_SQL = load_queries(__file__)

# A limit for each minute may be reached all day long.
_LEAST_BETWEEN_NOTICES = timedelta(hours=1)
_MOST_RELEASED = 5_000


def charge(
    conn: Connection, agent_ids: Collection[str], amounts: Mapping[str, Decimal | int]
) -> bool:
    """Each agent has spent these amounts, by kind. False if no limit counts that."""
    kinds = [kind for kind, amount in amounts.items() if amount]
    limits = _SQL["LockLimitsOver"].rows(conn, agent_ids=id_array(agent_ids), kinds=kinds)
    _spend(conn, {(row.agent_id, row.kind): amounts[row.kind] * len(row.under) for row in limits})
    return bool(limits)


def charge_posts(conn: Connection, channel_id: str, seqs: Collection[int]) -> dict[str, str]:
    """For a router. Returns the posts that have to wait, each with the agent whose limit it is."""
    posts = _SQL["PostsToCharge"].rows(conn, channel_id=channel_id, seqs=id_array(map(str, seqs)))
    author_ids = id_array({post.author_id for post in posts})
    limits = _SQL["LockLimitsOver"].rows(conn, agent_ids=author_ids, kinds=["posts"])
    over: dict[str, list[AnyRow]] = {}
    for limit in limits:
        for agent_id in limit.under:
            over.setdefault(agent_id, []).append(limit)
    spent, held = Counter[str](), {}
    for post in posts:
        its = over.get(post.author_id, [])
        full = (each.agent_id for each in its if spent[each.agent_id] >= each.room)
        # Or it would overtake one of its author's that still waits.
        ahead = (each.agent_id for each in its if each.agent_id == post.behind)
        if limited_by := next(ahead, None) or next(full, None):
            held[post.id] = limited_by
        else:
            spent.update(each.agent_id for each in its)
    _spend(conn, {(agent_id, "posts"): count for agent_id, count in spent.items()})
    if held:
        _SQL["NoteHeldPosts"].run(conn, agent_ids=id_array(set(held.values())))
    return held


def _spend(conn: Connection, amounts: Mapping[tuple[str, str], Decimal | int]) -> None:
    if amounts:
        spent = {kind + agent_id: str(amount) for (agent_id, kind), amount in amounts.items()}
        agent_ids = id_array(agent_id for agent_id, _ in amounts)
        reached = _SQL["Spend"].column(conn, agent_ids=agent_ids, spent=json_rows(spent))
        note_thresholds(conn, amounts)
        recheck_subtrees(conn, [each for each in reached if each])


def note_thresholds(conn: Connection, limits: Collection[tuple[str, str]]) -> None:
    """Each is an agent's id and a kind."""
    rows = [{"agent_id": agent_id, "kind": kind} for agent_id, kind in limits]
    _SQL["NoteThresholds"].run(conn, limits=json_rows(rows), between=_LEAST_BETWEEN_NOTICES)


def recheck_subtrees(conn: Connection, root_ids: Collection[str]) -> list[str]:
    """After the limits over these agents changed. Returns them and all under them."""
    agent_ids = accounts.subtrees(conn, root_ids) if root_ids else []
    if agent_ids:
        access.recheck_agents(conn, agent_ids)
    return agent_ids


def is_any_limited(conn: Connection, agent_ids: Collection[str]) -> bool:
    """Whether a limit is set on one of these themselves."""
    return bool(agent_ids and _SQL["AnyLimitOn"].value(conn, ids=id_array(agent_ids)))


def follow_move(conn: Connection, agent_id: str, crossed_ids: Collection[str]) -> None:
    """After an agent has entered or left the subtrees of these."""
    if is_any_limited(conn, crossed_ids):
        release_posts(conn, recheck_subtrees(conn, [agent_id]))


def drop_limits(conn: Connection, agent_id: str) -> None:
    """Before an agent is retired."""
    if _SQL["DropLimits"].run(conn, id=agent_id):
        release_posts(conn, recheck_subtrees(conn, [agent_id]))
        release_all_held_by(conn, agent_id)


def release_posts(conn: Connection, author_ids: Collection[str]) -> None:
    """Routing judges them again."""
    _route(conn, _SQL["ReleaseByAuthor"].column(conn, ids=id_array(author_ids)))


def release_all_held_by(conn: Connection, agent_id: str) -> None:
    _route(conn, _SQL["ReleaseByLimit"].column(conn, id=agent_id, most=None))


def workspaces_to_visit(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithDueLimits"].column(conn)


def visit(conn: Connection) -> tuple[Sequence[AnyRow], list[str]]:
    """Begin new periods, and release the posts that then have room.

    Returns the limits that their owners are to be told of, and the agents that are held no longer.
    """
    due = _SQL["LockDueLimits"].rows(conn)
    for row in due:
        most = min(int(row.room), _MOST_RELEASED) if row.holds_posts else 0
        if most > 0:
            _route(conn, _SQL["ReleaseByLimit"].column(conn, id=row.agent_id, most=most))
        _SQL["MarkVisited"].run(conn, id=row.agent_id, kind=row.kind, is_over=row.is_over)
    freed = recheck_subtrees(conn, {row.agent_id for row in due if row.is_over and row.is_reached})
    return [row for row in due if row.due_percent], freed


def _route(conn: Connection, channel_ids: Collection[str]) -> None:
    for channel_id in set(channel_ids):
        route_after_commit(conn, channel_id)
