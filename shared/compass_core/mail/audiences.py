"""Works out who is owed what from one routed batch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from compass_core.mail import positions
from compass_core.mail.records import Audience

_EVERY_AGENT = {"agents", "everyone"}
GROUP_MENTIONS = frozenset({*_EVERY_AGENT, "reports"})
MOST_UNRESOLVED = 100
_LONGEST_MENTION = 256
# A larger group is steered as one, with no row for each of its agents.
_MOST_NAMED_IN_GROUP = 32


class SteeredBefore(NamedTuple):
    mentions: set[str]
    agent_ids: set[str]


class Post(NamedTuple):
    position: int
    author_id: str
    mentions: set[str]
    # Those whose asks it answers.
    asker_ids: list[str]
    # Set for the copy of an edited post, which is owed only to those whom it newly steers.
    steered_before: SteeredBefore | None = None


class Member(NamedTuple):
    id: str
    handle: str
    parent_id: str | None


class Resolved(NamedTuple):
    position: int
    # Besides the large groups that it steers.
    steered: set[str]
    # The mentions that steer somebody, and those that steer nobody.
    resolved: list[str]
    unresolved: list[str]


class Group(NamedTuple):
    # The channel's id for all its agents, or a manager's for its reports.
    id: str
    agent_ids: Collection[str]
    steered_at: list[int]


class Steers(NamedTuple):
    named: list[Resolved]
    groups: list[Group]


def resolve_mentions(
    channel_id: str,
    posts: Iterable[Post],
    members: Sequence[Member],
    meant: Mapping[tuple[str, str], str],
    *,
    in_groups: bool = True,
) -> Steers:
    """The participating agents that each post steers.

    `meant` holds the agent that an author means by `parent`, by `owner/name` or by the bare name
    of one of its owner's agents, whether or not that agent participates.
    """
    everyone = {member.id for member in members}
    namesakes, reports = defaultdict(list), defaultdict(set)
    for member in members:
        namesakes[member.handle].append(member.id)
        reports[member.parent_id].add(member.id)

    def resolve(author_id: str, mention: str) -> Collection[str]:
        if mention in _EVERY_AGENT:
            return everyone
        if mention == "reports":
            return reports[author_id]
        if (author_id, mention) in meant:
            return [meant[author_id, mention]]
        candidates = namesakes.get(mention, [])
        return candidates if len(candidates) == 1 else []

    resolved = []
    groups: dict[str, Group] = {}
    for post in posts:
        steered = everyone.intersection(post.asker_ids)
        steering: list[str] = []
        unresolved: list[str] = []
        before = post.steered_before
        for mention in sorted(post.mentions):
            agent_ids = resolve(post.author_id, mention)
            if before and mention in before.mentions:
                steering.append(mention)
            elif in_groups and not before and len(agent_ids) > _MOST_NAMED_IN_GROUP:
                group_id = channel_id if agent_ids is everyone else post.author_id
                group = groups.setdefault(group_id, Group(group_id, agent_ids, []))
                group.steered_at.append(post.position)
                steering.append(mention)
            elif found := everyone.intersection(agent_ids) - {post.author_id}:
                steered |= found
                steering.append(mention)
            elif len(unresolved) < MOST_UNRESOLVED:
                unresolved.append(mention[:_LONGEST_MENTION])
        steered = steered.difference([post.author_id], before.agent_ids if before else ())
        resolved.append(Resolved(post.position, steered, steering, unresolved))
    return Steers(resolved, list(groups.values()))


def passed_over(
    posts: Iterable[Post], subscribed: Collection[str], steers: Steers
) -> Iterator[tuple[str, int]]:
    """Each subscriber that is not owed the copy of an edited post, with the copy's position."""
    for post in posts:
        if post.steered_before is not None:
            steered = (each.steered for each in steers.named if each.position == post.position)
            yield from ((each, post.position) for each in set(subscribed).difference(*steered))


def audiences(posts: Sequence[Post], subscribed: Collection[str], steers: Steers) -> list[Audience]:
    """Group the recipients by what they are owed. Most share one group, however many they are."""
    # By agent: which of these sets of positions steer it.
    steering = [[each.position] for each in steers.named] + [g.steered_at for g in steers.groups]
    steered = [each.steered for each in steers.named] + [g.agent_ids for g in steers.groups]
    indexes, own = defaultdict(list), defaultdict(list)
    for index, agent_ids in enumerate(steered):
        for agent_id in agent_ids:
            indexes[agent_id].append(index)
    for post in posts:
        own[post.author_id].append(post.position)
    for agent_id, position in passed_over(posts, subscribed, steers):
        own[agent_id].append(position)

    swept = set(subscribed)
    alike: dict[tuple[bool, tuple[int, ...], tuple[int, ...]], list[str]] = defaultdict(list)
    alike[True, (), ()] = list(swept.difference(indexes, own))
    for agent_id in swept.intersection(own).union(indexes):
        share = agent_id in swept, tuple(indexes.get(agent_id, ())), tuple(own.get(agent_id, ()))
        alike[share].append(agent_id)

    batch = ((posts[0].position, posts[-1].position + 1),)
    found = []
    for (in_sweep_set, chosen, posted_at), agent_ids in alike.items():
        others = positions.without(batch, positions.of(posted_at))
        delivers = positions.without(others, positions.of(at for i in chosen for at in steering[i]))
        owed_steers = positions.without(others, delivers)
        if agent_ids and (in_sweep_set or owed_steers):
            found.append(
                Audience(agent_ids, in_sweep_set, owed_steers, delivers if in_sweep_set else ())
            )
    return found
