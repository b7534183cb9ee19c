"""Judges when mail came: delivers not during a turn, and steers at once."""

from bisect import bisect_right
from operator import attrgetter

from chaos.check.calm import Calm
from chaos.check.evidence import Evidence
from chaos.check.verdict import Limits, Verdict
from chaos.history import Post

# Mail is promised even with every worker down, though late.
_WITHOUT_WORKERS_SECONDS = 10


def judge_turns(evidence: Evidence, verdict: Verdict) -> None:
    for agent, turns in evidence.turns.items():
        verdict.watched_turns += len(turns)
        receipts = evidence.receipts[agent]
        for turn in turns:
            first = bisect_right(receipts, turn.confirmed, key=attrgetter("at"))
            for index in range(first, len(receipts)):
                if (at := receipts[index].at) >= turn.until:
                    break
                for number in (each.post for each in receipts[index].mail if not each.is_steer):
                    verdict.blame("mid_turn", f"agent {agent} got post {number} (at {at:.1f} s)")


class SteerClock:
    def __init__(self, evidence: Evidence, limits: Limits, verdict: Verdict) -> None:
        self._evidence = evidence
        self._verdict = verdict
        self._limits = limits
        self._agents = {*evidence.start.prompt_agents, *evidence.start.thinking_agents}
        self._calm = Calm(evidence.faults, aftermath=limits.recovery)
        self._calm_but_for_workers = Calm(
            fault for fault in evidence.faults if not fault.target.startswith("worker")
        )

    def judge(self, agent: int, post: Post, at: float) -> None:
        """`at` is when the agent first got the post as a steer."""
        if agent not in self._agents or post.completed is None or self._evidence.may_be_held(post):
            return
        self._verdict.timed_steers += self._calm.longest(post.invoked, at) > 0
        without_workers = max(_WITHOUT_WORKERS_SECONDS, self._limits.recovery)
        if (
            self._calm.longest(post.completed, at) > self._limits.steer
            or self._calm_but_for_workers.longest(post.completed, at) > without_workers
        ):
            waited = f"{at - post.completed:.1f} s for post {post.number} (until {at:.1f} s)"
            self._verdict.blame("late_steers", f"agent {agent} waited {waited}")
