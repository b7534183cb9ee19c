"""One application of a team: what it has changed so far, and what it is known to have made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection

from compass.v1 import team_pb2 as pb
from compass_core.caller import Caller
from compass_core.errors import FailedPrecondition, Refusal
from compass_core.rules.handles import parse_reference, unknown_handles
from compass_core.settings import Limits
from compass_core.store.base import accounts
from compass_core.store.teams.standing import Standing

# Something that holds: its kind, the id of its subject, and whatever else tells it apart.
Fact = tuple[str, str, str]


@contextmanager
def at(line: int) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if line and not str(refusal).startswith("Line "):
            refusal.args = (f"Line {line}: {refusal}",)
        raise


class Run:
    def __init__(
        self, conn: Connection, caller: Caller, limits: Limits, record: Any, *, prunes: bool
    ) -> None:
        self.conn, self.caller, self.limits = conn, caller, limits
        self.standing = Standing(conn, caller)
        self.response = pb.ApplyTeamResponse(is_new=record is None)
        record = record or {"made": [], "channels": {}, "schedules": {}}
        self.channel_ids: dict[str, str] = record["channels"]
        self.schedule_ids: dict[str, str] = record["schedules"]
        # By subject, so that a large team costs no more than its size.
        self._made: dict[str, set[Fact]] = {}
        for fact in map(tuple, record["made"]):
            self._made.setdefault(fact[1], set()).add(fact)
        self._prunes = prunes
        # The team's own, by handle.
        self.agent_ids: dict[str, str] = {}
        # Agents and channels that are to be pruned.
        self.doomed: set[str] = set()
        # The agents whose mail the nodes must judge again.
        self.affected: set[str] = set()

    def record(self) -> dict[str, object]:
        made = sorted(fact for facts in self._made.values() for fact in facts)
        return {"made": made, "channels": self.channel_ids, "schedules": self.schedule_ids}

    def changed(self, words: str) -> None:
        self.response.changes.append(f"~ {words}")

    def made(self, fact: Fact, words: str = "") -> None:
        self._made.setdefault(fact[1], set()).add(fact)
        if words:
            self.response.changes.append(f"+ {words}")

    def made_of(self, subject_id: str, *kinds: str) -> list[Fact]:
        return sorted(fact for fact in self._made.get(subject_id, ()) if fact[0] in kinds)

    def subjects(self, *kinds: str) -> list[str]:
        return [each for each in sorted(self._made) if self.made_of(each, *kinds)]

    def forget(self, fact: Fact) -> None:
        self._made.get(fact[1], set()).discard(fact)

    def prunes(self, fact: Fact, words: str, *, holds: bool = True) -> bool:
        """Of what the team no longer has: whether to remove it now."""
        if fact not in self._made.get(fact[1], ()):
            return False
        if holds and not self._prunes:
            self.response.surplus.append(words)
            return False
        self.forget(fact)
        if holds:
            self.response.changes.append(f"- {words}")
        return holds

    def doom(self, subject_id: str) -> None:
        if self._prunes:
            self.doomed.add(subject_id)

    def refuse_if_doomed(self, subject_id: str, name: str) -> None:
        if subject_id in self.doomed:
            raise FailedPrecondition(
                f"This names {name}, which the file no longer has, and which would be pruned. "
                "Take it out here too, or put it back."
            )

    def find(self, named: pb.TeamName, *, agents_only: bool = False) -> str:
        reference = parse_reference(named.name)
        if own_id := self.agent_ids.get(str(reference)):
            return own_id
        with at(named.line):
            found = accounts.look_up(self.conn, self.caller, [named.name], agents_only=agents_only)
            if not found:
                what = "agent" if agents_only else "agent or person"
                raise unknown_handles([named.name], what)
            self.refuse_if_doomed(found[named.name].id, named.name)
            return found[named.name].id
