"""Prints the verdict on a history. The last line is JSON."""

import json
from collections import Counter
from pathlib import Path
from statistics import median

from chaos import history
from chaos.check import checker
from chaos.check.verdict import VIOLATIONS, Limits
from chaos.stage import samples


def report(path: Path, limits: Limits) -> bool:
    """Returns whether the history passes."""
    records = list(history.read(path))
    verdict = checker.check(records, limits)
    if taken := [record for record in records if isinstance(record, history.Sample)]:
        print(*samples.table(taken), sep="\n")
    recoveries = verdict.recovery_seconds
    slow = {fault: seconds for fault, seconds in recoveries.items() if seconds > limits.recovery}
    for example in verdict.examples:
        print(example)
    for fault, seconds in slow.items():
        healing = f"{fault.kind} of {fault.target} healed at {fault.healed:.1f} s"
        print(f"slow recovery: {seconds:.1f} s after {healing}")
    if not verdict.deliveries:
        print("Nothing was delivered, which proves nothing.")
    passed = verdict.deliveries > 0 and not slow and not verdict.counts.total()
    if not passed:
        print(f"Failed. To check this history again: python -m chaos --check {path}")
    # One that was over before the rest of its burst had healed has no time of its own.
    measured = [seconds for seconds in recoveries.values() if seconds]
    summary = {
        "passed": passed,
        **{violation: verdict.counts[violation] for violation in VIOLATIONS},
        "faults": len(recoveries),
        "deliveries": verdict.deliveries,
        "required": verdict.required,
        "steers": verdict.steers,
        "timed_steers": verdict.timed_steers,
        "watched_turns": verdict.watched_turns,
        "repeats": verdict.repeats,
        "posts": verdict.posts,
        "held_posts": verdict.held_posts,
        "errands": verdict.errands,
        "changes": verdict.changes,
        "slow_recoveries": len(slow),
        "recovery_median_seconds": round(median(measured or [0]), 2),
        "recovery_max_seconds": round(max(recoveries.values(), default=0), 2),
        "faults_by_kind": dict(sorted(Counter(fault.kind for fault in recoveries).items())),
        "seed": verdict.seed,
    }
    print(json.dumps(summary))
    return passed
