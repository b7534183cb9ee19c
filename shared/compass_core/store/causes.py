"""Records what caused agents' posts as they are routed, and finds those that belong to a storm."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict

from sqlalchemy import Connection

from compass_core.store.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.storms import Chain, Read, match

_SQL = load_queries(__file__)

# Of the mail that an agent had read, a post is matched against so many messages.
MOST_READ = 200


def note_reading(conn: Connection, lanes: Sequence[Mapping[str, str]]) -> None:
    """Outside a turn, agents have been handed these `positions`, by `agent_id` and `channel_id`."""
    _SQL["NoteReading"].run(conn, lanes=json_rows(lanes))


def trace(conn: Connection, message_ids: Collection[str], hop_budget: int) -> dict[str, str]:
    """For posts of one locked channel. Returns those to hold, each with the root of its chain."""
    posts = _SQL["Untraced"].rows(conn, ids=id_array(message_ids), most=MOST_READ)
    rows = _SQL["ReadMessages"].rows(
        conn,
        ids=id_array({each for post in posts for each in post.read_ids}),
        author_ids=id_array({post.author_id for post in posts}),
    )
    messages = {row.id: row for row in rows}
    counts = defaultdict[str | None, Counter[str]](Counter)
    for row in rows:
        counts[row.id] |= Counter(row.answers)
        counts[row.cause_id] |= Counter(row.answers_to_cause)
    answers = [
        (post, match(post.author_id, read, counts, is_backlog=post.is_backlog))
        for post in posts
        if (read := _read_by(post.author_id, map(messages.get, post.read_ids)))
    ]

    root_ids = id_array({answer.cause.root_id for _, answer in answers})
    stored = {row[0]: Chain(*row[1:]) for row in _SQL["LockChains"].rows(conn, root_ids=root_ids)}
    chains, held = defaultdict(Chain, stored), {}
    for post, answer in answers:
        # A budget that an owner has lowered for a few agents is no sign of a loop in the chain.
        if chains[answer.cause.root_id].add(answer, max(hop_budget, post.hop_budget or 0)):
            held[post.id] = answer.cause.root_id
    _SQL["SaveCauses"].run(
        conn,
        ids=id_array(post.id for post in posts),
        causes=json_rows({post.id: (a.cause.id, a.cause.root_id, a.hops) for post, a in answers}),
        chains=json_rows(
            [
                {"root_id": root_id, **asdict(chain)}
                for root_id, chain in chains.items()
                if root_id in stored or chain != Chain()
            ]
        ),
    )
    return held


def _read_by(agent_id: str, rows: Iterable[AnyRow | None]) -> list[Read]:
    return [
        Read(
            row.id,
            row.cause_id,
            row.root_id,
            row.hops,
            row.is_one_of_several,
            row.steers_group or agent_id in row.steered_ids,
        )
        for row in sorted(filter(None, rows), key=lambda row: row.seq)
        if row.author_id != agent_id
    ]
