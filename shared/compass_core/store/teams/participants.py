"""Who takes part in one of a team's channels: members, subscribers, policy and access list."""

from collections.abc import Container, Iterable
from typing import Any

from compass.v1 import channel_access_pb2 as access_pb
from compass.v1 import comms_pb2
from compass.v1 import team_pb2 as pb
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument, Refusal
from compass_core.store.channels import channel_members, channel_reads, channels
from compass_core.store.oversight import access_lists
from compass_core.store.teams.run import Run, at

_SQL = load_queries(__file__)

KINDS = "member", "subscriber", "owner", "mandatory", "private", "rule"
_DENY, _READ = access_pb.ACCESS_LEVEL_DENY, access_pb.ACCESS_LEVEL_READ


def is_tree(channel: comms_pb2.Channel) -> bool:
    return channel.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE


class Participants:
    def __init__(self, run: Run, channel: comms_pb2.Channel, wanted: pb.TeamChannel) -> None:
        self._run, self._channel, self._wanted = run, channel, wanted
        self._rules: dict[str, pb.TeamRule] = {}
        for rule in wanted.rules:
            with at(rule.agent.line):
                agent_id = run.find(rule.agent, agents_only=True)
                if rule.level not in (_DENY, _READ) or agent_id in self._rules:
                    raise InvalidArgument("An agent has one rule: deny or read. Give it one.")
            self._rules[agent_id] = rule
        self._owner_id = run.find(wanted.owner) if wanted.HasField("owner") else None
        # Each with its line.
        self._subscribers = {run.find(each): each.line for each in wanted.subscribers}
        self._members = {run.find(each): each.line for each in wanted.members}
        if not is_tree(channel):
            self._members |= self._subscribers
            self._members |= {self._owner_id: wanted.owner.line} if self._owner_id else {}
        access = access_pb.ChannelAccess()
        if channel.has_rules:
            access = access_lists.get_access(run.conn, run.caller, channel.id)
        self._rules_now = {each.agent_account_id: each for each in access.rules}

    def apply(self) -> None:
        """In an order in which no step is refused for what a later one changes."""
        self._prune_rules()
        self._set_rules(_DENY)
        self._set_private()
        self._add("member", "add_member_handles", self._members, self._channel.member_account_ids)
        now = self._channel.subscriber_account_ids
        self._add("subscriber", "subscribe_handles", self._subscribers, now)
        self._set_rules(_READ)
        self._set_policy()
        self._prune()

    def _words(self, kind: str, account_id: str = "") -> str:
        return f"channel {self._channel.name}: {kind} {self._run.standing.name(account_id)}".strip()

    def _rule_words(self, agent_id: str, rule: pb.TeamRule | access_pb.AccessRule) -> str:
        level = "deny" if rule.level == _DENY else "read only for"
        return self._words(level, agent_id) + " and its subtree" * rule.subtree

    def _set_access(self, **fields: Any) -> None:
        run = self._run
        request = access_pb.SetChannelAccessRequest(channel=self._channel.id, **fields)
        run.affected.update(access_lists.set_access(run.conn, run.caller, request, run.limits)[1])
        self._channel = channel_reads.load(run.conn, run.caller, self._channel.id)

    def _prune_rules(self) -> None:
        for fact in self._run.made_of(self._channel.id, "rule"):
            now = self._rules_now.get(agent_id := fact[2], access_pb.AccessRule())
            words = self._rule_words(agent_id, now)
            if agent_id not in self._rules and self._run.prunes(fact, words, holds=bool(now.level)):
                self._set_access(clear_handles=[now.agent_name])
        # One that is no longer denied may be about to become a member.
        for agent_id, rule in self._rules.items():
            now = self._rules_now.get(agent_id, access_pb.AccessRule())
            if (now.level, rule.level) == (_DENY, _READ):
                self._set_access(clear_handles=[now.agent_name])

    def _set_rules(self, level: int) -> None:
        run = self._run
        for agent_id, rule in self._rules.items():
            now = self._rules_now.get(agent_id)
            if rule.level != level or (now and (now.level, now.subtree) == (level, rule.subtree)):
                continue
            field = "deny_handles" if level == _DENY else "read_handles"
            if level == _READ and agent_id not in self._channel.subscriber_account_ids:
                run.made(("subscriber", self._channel.id, agent_id))
            with at(rule.agent.line):
                self._set_access(
                    **{field: [run.standing.full_name(agent_id)]}, subtree=rule.subtree
                )
            if now:
                run.changed(self._rule_words(agent_id, rule))
            else:
                run.made(("rule", self._channel.id, agent_id), self._rule_words(agent_id, rule))

    def _set_private(self) -> None:
        now = self._channel.private
        wanted = self._wanted.private if self._wanted.HasField("private") else None
        if (private := self._settled("private", now, wanted)) != now:
            self._set_access(private=private)

    def _set_policy(self) -> None:
        run, channel = self._run, self._channel
        wanted = self._wanted.mandatory if self._wanted.HasField("mandatory") else None
        mandatory = self._settled("mandatory", channel.mandatory_subscription, wanted)
        owner_id = self._settled("owner", channel.owner_account_id, self._owner_id)
        if (mandatory, owner_id) != (channel.mandatory_subscription, channel.owner_account_id):
            request = comms_pb2.SetChannelPolicyRequest(
                channel_id=channel.id,
                owner_handle=run.standing.full_name(owner_id),
                mandatory_subscription=mandatory,
            )
            if owner_id:
                request.post_policy = comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
            self._channel = channels.set_policy(run.conn, run.caller, request)

    def _settled(self, kind: str, now: Any, wanted: Any) -> Any:
        """What a flag or an account's id is to be. With None, the team has no wish."""
        run, fact = self._run, (kind, self._channel.id, "")
        shown = now if wanted is None else wanted
        words = self._words(kind, shown) if kind == "owner" else self._words(kind)
        if wanted is None:
            return type(now)() if run.prunes(fact, words, holds=bool(now)) else now
        if wanted != now and now:
            run.changed(words if wanted else self._words(f"no longer {kind}"))
        elif wanted != now:
            run.made(fact, words)
        return wanted

    def _update(self, field: str, account_ids: list[str]) -> None:
        run, most = self._run, self._run.limits.max_handles_per_request
        for start in range(0, len(account_ids), most):
            request = comms_pb2.UpdateChannelMembersRequest(channel_id=self._channel.id)
            names = map(run.standing.full_name, account_ids[start : start + most])
            getattr(request, field).extend(names)
            self._channel = channel_members.update_members(
                run.conn, run.caller, request, run.limits
            )

    def _add(self, kind: str, field: str, wanted: dict[str, int], now: Iterable[str]) -> None:
        present = set(now)
        missing = [each for each in wanted if each not in present]
        try:
            self._update(field, missing)
        except Refusal:
            for each in missing:  # To find its line.
                with at(wanted[each]):
                    self._update(field, [each])
            raise
        for each in missing:
            self._run.made((kind, self._channel.id, each), self._words(kind, each))

    def _prune(self) -> None:
        run, channel = self._run, self._channel
        if not run.made_of(channel.id, "member", "subscriber"):
            return
        rows = _SQL["StoredMembers"].rows(run.conn, id=channel.id, is_tree=is_tree(channel))
        stored = {row.account_id: row.subscribed for row in rows}
        # They would lose what their rule gives them.
        readers = {id for id, rule in self._rules.items() if rule.level == _READ}
        # These could not leave.
        known = run.standing.accounts
        bound = {known[each].agent.owner_user_id for each in stored if each in known}
        staying = self._members.keys() | readers | bound | {channel.owner_account_id}

        def surplus(kind: str, kept: set[str], now: Container[str]) -> list[str]:
            return [
                fact[2]
                for fact in run.made_of(channel.id, kind)
                if fact[2] not in kept
                and run.prunes(fact, self._words(kind, fact[2]), holds=fact[2] in now)
            ]

        subscribed = {id for id, is_subscribed in stored.items() if is_subscribed}
        if quiet := surplus("subscriber", self._subscribers.keys() | readers, subscribed):
            channel_members.drop_subscriptions(run.conn, run.caller, channel.id, quiet)
        self._update("remove_member_handles", surplus("member", staying, stored))
