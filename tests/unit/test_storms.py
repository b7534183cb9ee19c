"""The rule for storms, on simulated agents that share a channel."""

import random
from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

import pytest

from compass_core.rules.storms import Chain, Read, Tally, match


class Post(NamedTuple):
    id: int
    author: str
    steered: list
    hops: int
    cause: int | None


class Channel:
    """Everybody is subscribed, takes turns in a random order, and is routed at once."""

    def __init__(self, agents, seed, batch=100, budget=100, speeds=(), batches=()):
        self.rng, self.budget = random.Random(seed), budget
        self.batches = dict.fromkeys(agents, batch) | dict(zip(agents, batches, strict=False))
        self.inboxes = {agent: [] for agent in agents}
        self.speeds = dict.fromkeys(agents, 1) | dict(zip(agents, speeds, strict=False))
        self.posts, self.chain, self.answers = [], Chain(), defaultdict(Counter)
        self.tally, self.parent = Tally(), None

    def post(self, author, steered=(), read=()):
        cause, hops = None, 0
        if read:
            answer = match(author, read, self.answers)
            self.tally.posts[author] += 1
            self.chain.add(answer, self.budget, self.tally, lambda: len(self.tally.posts))
            cause, hops = answer.cause.id, answer.hops
        self.posts.append(post := Post(len(self.posts), author, steered, hops, cause))
        if not self.chain.is_held:
            for agent in self.inboxes.keys() - {author}:
                self.inboxes[agent].append(post)

    def run(self, respond, overlap=False):
        """`respond` yields whom each of an agent's posts steers. Turns overlap a post at a time."""
        turns = {}
        while ready := [agent for agent, inbox in self.inboxes.items() if inbox or agent in turns]:
            (agent,) = self.rng.choices(ready, [self.speeds[each] for each in ready])
            turn = turns.pop(agent, None) or self._turn(agent, respond)
            for _ in turn:
                if overlap:
                    turns[agent] = turn
                    break
            assert len(self.posts) < 12_000

    def _turn(self, agent, respond):
        inbox, batch = self.inboxes[agent], self.batches[agent]
        inbox.sort(key=lambda each: agent not in each.steered)
        mail, inbox[:] = inbox[:batch], inbox[batch:]
        yield  # Others post while it thinks.
        for steered in respond(agent, mail):
            yield self.post(agent, steered, [self._read(agent, each) for each in sorted(mail)])
        self.tally.passed[agent] += sum(each.cause is not None for each in mail)

    def _read(self, agent, post):
        return Read(
            post.id,
            post.cause,
            0,
            post.hops,
            len(self.answers[post.cause]) > 1,
            agent in post.steered,
            post.author in (self.chain.handed_out_by, self.parent),
        )


STORMS = {
    "plain": lambda agents, mail: [[] for _ in mail],
    "mention of the author": lambda agents, mail: [[each.author] for each in mail],
    "mention of all": lambda agents, mail: [agents for _ in mail],
    "once a turn": lambda agents, mail: [[]],
}


@pytest.mark.parametrize(
    ("size", "batch", "most"), [(3, 100, 500), (30, 1, 5_000), (30, 100, 5_000)]
)
@pytest.mark.parametrize("way", STORMS)
@pytest.mark.slow
def test_agents_that_answer_everything_come_to_rest(way, batch, size, most):
    agents = [f"a{n}" for n in range(size)]
    for seed in range(3):
        channel = Channel(agents, seed, batch)
        channel.post("person")
        channel.run(lambda _, mail: STORMS[way](agents, mail))
        assert len(channel.posts) <= most


@pytest.mark.parametrize("speeds", [(1, 1), (10, 1), (5, 5), (20, 20), (100, 10)])
@pytest.mark.parametrize("way", ["plain", "mention of the author", "mention of all"])
def test_three_are_held_within_500_posts_at_any_speeds_and_batch_size(way, speeds):
    for seed, batch in product(range(3), (1, 2, 5, 100)):
        channel = Channel(list("abc"), seed, batch, speeds=speeds)
        channel.post("person")
        channel.run(lambda _, mail: STORMS[way]("abc", mail))
        assert len(channel.posts) <= 500


@pytest.mark.parametrize("batches", [(1, 100, 100), (1, 1, 100), (1, 2, 2), (2, 2, 2), (2, 5, 100)])
def test_three_that_post_once_a_turn_are_held_while_some_fall_behind(batches):
    for seed, speeds in product(range(3), [(1, 1, 1), (2, 2, 1), (3, 1, 1), (1, 3, 3), (1, 9, 9)]):
        channel = Channel(list("abc"), seed, speeds=speeds, batches=batches)
        channel.post("person")
        channel.run(lambda *_: [[]], overlap=True)
        assert len(channel.posts) <= 500


@pytest.mark.parametrize("size", [5, 12, 30])
def test_a_crowd_that_posts_just_as_much_as_it_reads_is_held(size):
    channel = Channel([f"a{n}" for n in range(size)], 0, batch=size, speeds=[9])
    channel.post("person")
    channel.run(lambda *_: [[]], overlap=True)
    assert channel.chain.is_held
    assert len(channel.posts) <= 5_000


@pytest.mark.parametrize("way", STORMS)
def test_three_that_take_one_message_at_a_time_are_held(way):
    channel = Channel(list("abc"), 0, batch=1)
    channel.post("person")
    channel.run(lambda _, mail: STORMS[way]("abc", mail))
    assert channel.chain.is_held


def test_a_larger_hop_budget_allows_more_echoes():
    def posts(budget):
        channel = Channel(list("abc"), 0, batch=1, budget=budget)
        channel.post("person")
        channel.run(lambda _, mail: [[]])
        return len(channel.posts)

    assert posts(10_000) > 50 * posts(100)


@pytest.mark.parametrize("times", [2, 4])
def test_a_pair_that_answers_everything_several_times_is_held(monkeypatch, times):
    monkeypatch.setattr("compass_core.rules.storms._MOST_DEEP_POSTS", 1_000)
    channel = Channel(["a", "b"], 0, batch=1)
    channel.post("person", ["a"])
    channel.run(lambda _, mail: [[]] * times)
    assert channel.chain.is_held


@pytest.mark.parametrize(("workers", "batch"), [(2, 1), (2, 100), (4, 1), (4, 100), (50, 100)])
@pytest.mark.parametrize("notes", [0, 2])
@pytest.mark.parametrize("calls", ["one", "all"])
@pytest.mark.slow
def test_a_manager_hands_out_1000_jobs_in_20_rounds(workers, notes, calls, batch):
    names = [f"w{n}" for n in range(workers)]
    jobs = [[names[n % workers]] for n in range(50)] if calls == "one" else [names]
    expected, rounds = 0, 0

    def respond(agent, mail):
        nonlocal expected, rounds
        if agent != "boss":
            return [[]] * (1 + notes) * sum(agent in each.steered for each in mail)
        expected -= sum(each.author != "person" for each in mail)
        if expected or rounds == 20:
            return []
        expected, rounds = (1 + notes) * sum(map(len, jobs)), rounds + 1
        return jobs

    channel = Channel(["boss", *names], 0, batch)
    channel.post("person")
    channel.run(respond)

    assert (rounds, expected, channel.chain.is_held) == (20, 0, False)


def hand_out_plain_jobs(channel):
    """The boss's 20 rounds, which steer nobody and so come among the answers. Returns the done."""
    workers = sorted(channel.inboxes.keys() - {"boss"})
    jobs, done = {}, Counter()

    def respond(agent, mail):
        for each in mail:
            if agent != "boss":
                if jobs.get(each.id) == agent:
                    yield []
                continue
            done[each.author] += each.author != "person"
            for n in range(50 if done.total() % 50 == 0 and done.total() < 1_000 else 0):
                jobs[len(channel.posts)] = workers[n % len(workers)]
                yield []

    channel.post("person")
    channel.run(respond, overlap=True)
    return done.total()


@pytest.mark.parametrize("parent", ["boss", None])
@pytest.mark.parametrize("workers", [2, 3, 5, 10])
@pytest.mark.slow
def test_a_manager_hands_out_1000_plain_jobs(workers, parent):
    for batch, speed in product((5, 100), (1, 5)):
        channel = Channel(["boss", *map(str, range(workers))], 0, batch, speeds=[speed])
        channel.parent = parent

        assert (hand_out_plain_jobs(channel), channel.chain.is_held) == (1_000, False)
        # Any other is known as a manager only once its first round is under way.
        assert parent is None or max(each.hops for each in channel.posts) == 40


@pytest.mark.parametrize(("peer_hops", "hops"), [(4, 4), (50, 51)])
def test_a_managers_post_hides_a_peers_answer_but_not_a_loop(peer_hops, hops):
    peer = Read("peer's", "earlier", "root", peer_hops, False, False, is_from_manager=False)
    job = Read("job", "go", "root", 3, False, False, is_from_manager=True)

    assert match("me", [peer, job], defaultdict(Counter)).hops == hops


def test_a_broadcast_goes_down_three_levels():
    tree = {"person": list("abc")}
    for _ in range(3):
        for leaf in [each for below in tree.values() for each in below if each not in tree]:
            tree[leaf] = [leaf + each for each in "abc"]
    channel = Channel([each for below in tree.values() for each in below], 0)

    channel.post("person", tree["person"])
    channel.run(lambda agent, mail: [tree.get(agent, []) for each in mail if agent in each.steered])

    assert (len(channel.posts), channel.chain.is_held) == (121, False)


def test_a_panel_speaks_in_turn():
    panel = [f"p{n}" for n in range(10)]
    channel = Channel(panel, 0)

    channel.post("p0")
    channel.run(
        lambda agent, mail: [
            [] for each in mail if panel[panel.index(agent) - 1] == each.author and each.id < 90
        ]
    )

    assert (len(channel.posts), channel.chain.is_held) == (91, False)
