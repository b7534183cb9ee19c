"""Works out who is owed what from one routed batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from compass_core.mail import positions
from compass_core.mail.records import Audience

_EVERY_AGENT = {"agents", "everyone"}


class Post(NamedTuple):
    position: int
    author_id: str
    mentions: set[str]
    # Those whose asks it answers.
    asker_ids: list[str]


class Member(NamedTuple):
    id: str
    handle: str
    parent_id: str | None


def steered_agents(
    posts: Iterable[Post], members: Sequence[Member], meant: Mapping[tuple[str, str], str]
) -> dict[int, set[str]]:
    """The participating agents that each position steers.

    `meant` holds the agent that an author means by `parent`, by `owner/name` or by the bare name
    of one of its owner's agents, whether or not that agent participates.
    """
    everyone = {member.id for member in members}
    namesakes, reports = defaultdict(list), defaultdict(list)
    for member in members:
        namesakes[member.handle].append(member.id)
        reports[member.parent_id].append(member.id)

    def resolve(author_id: str, mention: str) -> Iterable[str]:
        if mention in _EVERY_AGENT:
            return everyone
        if mention == "reports":
            return reports[author_id]
        if (author_id, mention) in meant:
            return [meant[author_id, mention]]
        candidates = namesakes.get(mention, [])
        return candidates if len(candidates) == 1 else []

    return {
        post.position: everyone.intersection(
            chain(post.asker_ids, *(resolve(post.author_id, each) for each in post.mentions))
        ).difference([post.author_id])
        for post in posts
    }


def audiences(
    posts: Sequence[Post], subscribed: Iterable[str], steered: Mapping[int, set[str]]
) -> list[Audience]:
    """Group the recipients by what they are owed. Most share one group, however many they are."""
    steers, own = defaultdict(list), defaultdict(list)
    for position, agent_ids in steered.items():
        for agent_id in agent_ids:
            steers[agent_id].append(position)
    for post in posts:
        own[post.author_id].append(post.position)

    swept = set(subscribed)
    groups: dict[tuple[bool, tuple[int, ...], tuple[int, ...]], list[str]] = defaultdict(list)
    groups[True, (), ()] = list(swept.difference(steers, own))
    for agent_id in swept.intersection(own).union(steers):
        share = agent_id in swept, tuple(steers.get(agent_id, ())), tuple(own.get(agent_id, ()))
        groups[share].append(agent_id)

    batch = ((posts[0].position, posts[-1].position + 1),)
    return [
        Audience(
            agent_ids,
            in_sweep_set,
            steers=positions.of(steered_at),
            delivers=positions.without(batch, positions.of(steered_at + posted_at))
            if in_sweep_set
            else (),
        )
        for (in_sweep_set, steered_at, posted_at), agent_ids in groups.items()
        if agent_ids
    ]
