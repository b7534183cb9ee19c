"""Judges jobs, requests and timers: each is posted once, never early, and answered once."""

from chaos.check.evidence import Evidence
from chaos.check.verdict import Verdict

# A post's time is cut to the millisecond.
_ROUNDING_SECONDS = 0.001


def judge_errands(evidence: Evidence, verdict: Verdict) -> None:
    for errand in evidence.errands:
        label, posts = errand.label, evidence.errand_posts[errand.label]
        verdict.errands += 1
        copies = {each.message_id for each in posts if not each.is_answer}
        answers = {each.message_id for each in posts if each.is_answer}
        if len(copies) > 1:
            verdict.blame("stored_twice", f"{label} has the ids {sorted(copies)}")
        if len(answers) > 1:
            verdict.blame("answered_twice", f"{label} has the answers {sorted(answers)}")
        if not answers:
            verdict.blame("unanswered", f"{label} was never answered")
        elif errand.is_request and not any(each.is_result for each in posts):
            verdict.blame("unanswered", f"the answer to {label} never reached its requester")
        if any(each.posted_at + _ROUNDING_SECONDS < errand.due for each in posts):
            verdict.blame("fired_early", f"{label} was posted before it was due")
