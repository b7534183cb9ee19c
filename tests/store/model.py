"""Who is owed what, said as plainly as possible, for the real store to be compared with."""

from dataclasses import dataclass, field


@dataclass
class Channel:
    anchor: str | None = None
    members: set = field(default_factory=set)
    subscribed: set = field(default_factory=set)
    unrouted: list = field(default_factory=list)


@dataclass
class Mail:
    channel: str
    message: str
    is_steer: bool
    failed: bool = False
    attempts: int = 0
    rejected: bool = False


class Model:
    def __init__(self):
        self.parents = {}
        self.channels = {}
        # By agent, in the order routed.
        self.mail = {}
        self.taken = {}
        self.doubted = set()

    def add_agent(self, agent, parent, home):
        self.parents[agent] = parent
        self.mail[agent] = []
        self.channels[home] = Channel(members={agent}, subscribed={agent})

    def is_under(self, agent, ancestor):
        return agent is not None and (
            agent == ancestor or self.is_under(self.parents[agent], ancestor)
        )

    def participants(self, channel):
        anchor = self.channels[channel].anchor
        if anchor is None:
            return set(self.channels[channel].members)
        return {agent for agent in self.parents if self.is_under(agent, anchor)}

    def swept(self, channel):
        return self.participants(channel) & self.channels[channel].subscribed

    def unsubscribe(self, channel, agent):
        self.channels[channel].subscribed.discard(agent)
        self.mail[agent] = [m for m in self.mail[agent] if m.channel != channel or m.is_steer]

    def remove(self, channel, agent):
        self.channels[channel].members.discard(agent)
        self.channels[channel].subscribed.discard(agent)
        self.mail[agent] = [m for m in self.mail[agent] if m.channel != channel]

    def route(self, channel):
        """Returns what each participant gains, as (message, is_steer)."""
        gained = {agent: [] for agent in self.participants(channel)}
        for message, author, mentioned in self.channels[channel].unrouted:
            reports = {agent for agent, parent in self.parents.items() if parent == author}
            groups = {"agents": set(self.parents), "reports": reports if author else set()}
            meant = set().union(*(groups.get(each, {each}) for each in mentioned))
            steered = meant & self.participants(channel)
            # One that has been moved out is still owed delivers, for when it returns.
            for agent in (steered | self.channels[channel].subscribed) - {author}:
                self.mail[agent].append(Mail(channel, message, agent in steered))
                gained.get(agent, []).append((message, agent in steered))
        self.channels[channel].unrouted = []
        return {agent: mail for agent, mail in gained.items() if mail}

    def ack(self, agent, messages):
        self.mail[agent] = [m for m in self.mail[agent] if m.rejected or m.message not in messages]

    def reject(self, agent, messages):
        for mail in self.mail[agent]:
            if mail.message in messages:
                mail.failed, mail.rejected, mail.attempts = True, True, 5

    def parked(self, agent):
        return [mail for mail in self.mail[agent] if mail.attempts >= 5]

    def end_turn(self, agent, failed):
        taken = self.taken.pop(agent)
        undone = [m for m in self.mail[agent] if m.message in taken and m.attempts < 5]
        if not failed and len(undone) < len(taken):
            self.doubted.discard(agent)
        elif not all(mail.failed for mail in undone):
            self.doubted.add(agent)
        for mail in undone:
            mail.failed = True
            mail.attempts += len(taken) == 1 and not (mail.attempts and agent in self.doubted)

    def due(self, agent):
        """What the next batch is made from, and whether it holds just one of them."""
        mail = [m for m in self.mail[agent] if agent in self.participants(m.channel)]
        mail = [m for m in mail if m.attempts < 5]
        steers = [m for m in mail if m.is_steer and not m.failed]
        failed = [m for m in mail if m.failed]
        if agent in self.taken or (failed and steers):
            return steers, False
        return (failed, True) if failed else (mail, False)
