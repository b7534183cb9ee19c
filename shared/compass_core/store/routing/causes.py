"""Records what caused agents' posts as they are routed, and finds those that belong to a storm."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.rules.storms import TALLIED_POSTS, Chain, Read, Tally, match

_SQL = load_queries(__file__)

# Of the mail that an agent had read, a post is matched against so many messages.
MOST_READ = 200


def note_reading(conn: Connection, lanes: Sequence[Mapping[str, str]]) -> None:
    """Outside a turn, agents have been handed these `positions`, by `agent_id` and `channel_id`."""
    _SQL["NoteReading"].run(conn, lanes=json_rows(lanes))


def untraced(conn: Connection, message_ids: Collection[str]) -> Sequence[AnyRow]:
    """Those of these posts that have no cause yet, each with its `id` and its `read_ids`."""
    return _SQL["Untraced"].rows(conn, ids=id_array(message_ids), most=MOST_READ)


def trace(
    conn: Connection, channel_id: str, posts: Sequence[AnyRow], hop_budget: int
) -> dict[str, str]:
    """For posts of one locked channel. Returns those to hold, each with the root of its chain."""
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
        if (read := _read_by(post, map(messages.get, post.read_ids)))
    ]

    root_ids = id_array({answer.cause.root_id for _, answer in answers})
    stored = {row[0]: Chain(*row[1:]) for row in _SQL["LockChains"].rows(conn, root_ids=root_ids)}
    chains = defaultdict(Chain, {root_id: replace(chain) for root_id, chain in stored.items()})
    tallies = _tallies(conn, channel_id, Counter(answer.cause.root_id for _, answer in answers))
    held = {}
    for post, answer in answers:
        tally = tallies[root_id := answer.cause.root_id]
        tally.posts[post.author_id] += 1
        # A budget that an owner has lowered for a few agents is no sign of a loop in the chain.
        budget = max(hop_budget, post.hop_budget or 0)
        count_authors = partial(_count_authors, conn, root_id, tally.posts)
        if post.is_in_queue:
            answer = answer._replace(hands_out_work=True)
        if chains[root_id].add(answer, budget, tally, count_authors):
            held[post.id] = root_id
    _SQL["SaveCauses"].run(
        conn,
        ids=id_array(post.id for post in posts),
        causes=json_rows({post.id: (a.cause.id, a.cause.root_id, a.hops) for post, a in answers}),
        chains=json_rows(
            [
                {"root_id": root_id, **asdict(chain)}
                for root_id, chain in chains.items()
                if chain != stored.get(root_id, Chain())
            ]
        ),
    )
    return held


def _count_authors(conn: Connection, root_id: str, unsaved: Iterable[str]) -> int:
    return len({*_SQL["AuthorsInChain"].column(conn, root_id=root_id), *unsaved})


def _tallies(conn: Connection, channel_id: str, new_posts: Counter[str]) -> defaultdict[str, Tally]:
    """Of the posts so far, by root. Empty for a chain that is too short or too long to judge."""
    tallies = defaultdict[str, Tally](Tally)
    for row in _SQL["Tallies"].rows(
        conn,
        channel_id=channel_id,
        new_posts=json_rows(new_posts),
        least=TALLIED_POSTS.start,
        most=TALLIED_POSTS.stop,
    ):
        tally = tallies[row.root_id]
        tally.posts[row.author_id], tally.passed[row.author_id] = row.posts, row.passed
    return tallies


def _read_by(post: AnyRow, rows: Iterable[AnyRow | None]) -> list[Read]:
    agent_id = post.author_id
    return [
        Read(
            row.id,
            row.cause_id,
            row.root_id,
            row.hops,
            row.is_one_of_several,
            row.steers_group or agent_id in row.steered_ids,
            row.author_id in (post.parent_id, row.handed_out_by),
        )
        for row in sorted(filter(None, rows), key=lambda row: row.seq)
        if row.author_id != agent_id
    ]
