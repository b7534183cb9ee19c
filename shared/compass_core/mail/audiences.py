"""Works out who is owed what from one routed batch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from compass_core.mail import positions
from compass_core.mail.records import Audience

_EVERY_AGENT = {"agents", "everyone"}
_MOST_UNRESOLVED = 100
_LONGEST_MENTION = 256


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


class Resolved(NamedTuple):
    position: int
    steered: set[str]
    # The mentions that steer nobody.
    unresolved: list[str]


def resolve_mentions(
    posts: Iterable[Post], members: Sequence[Member], meant: Mapping[tuple[str, str], str]
) -> list[Resolved]:
    """The participating agents that each post steers.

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

    resolved = []
    for post in posts:
        steered = everyone.intersection(post.asker_ids)
        unresolved: list[str] = []
        for mention in sorted(post.mentions):
            found = everyone.intersection(resolve(post.author_id, mention)) - {post.author_id}
            steered |= found
            if not found and len(unresolved) < _MOST_UNRESOLVED:
                unresolved.append(mention[:_LONGEST_MENTION])
        resolved.append(Resolved(post.position, steered - {post.author_id}, unresolved))
    return resolved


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
