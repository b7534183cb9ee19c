"""The rule for failed turns, over spans of time that no fleet test could wait for."""

import pytest

from compass_core.rules.setbacks import FailureRecord, Undone, judge


def outage(seconds, jobs, blip_at=None):
    """Jobs are tried one at a time, each as soon as it may be. Returns when the first succeeds,
    the failed turns, and how many were parked."""
    health, now, held_until, turns = FailureRecord(), 0, 0, 0
    due, attempts = dict.fromkeys(range(jobs), 0), {}
    while due and (now := max(held_until, min(due.values()))) < seconds:
        job = min(due, key=due.get)
        if turns == blip_at:
            # The store then shortens every rest.
            health, due = health.after_handling(1), dict.fromkeys(due, now)
        undone = Undone(1, job not in attempts, attempts.get(job, 0), bool(attempts.keys() - {job}))
        setback = judge(health, undone, handled=0)
        attempts[job] = attempts.get(job, 0) + setback.spends_attempt
        due[job], held_until = now + setback.rest_seconds, now + setback.hold_seconds
        if setback.parks:
            del due[job]
        waited = max(held_until, min(due.values(), default=now)) - now
        health = setback.health._replace(failing_seconds=setback.health.failing_seconds + waited)
        turns += 1
    return now, turns, jobs - len(due)


@pytest.mark.parametrize("jobs", [1, 2, 20])
@pytest.mark.parametrize(("seconds", "most_late"), [(40, 45), (600, 200), (20 * 3_600, 4_500)])
def test_an_outage_parks_nothing_and_is_soon_found_to_be_over(jobs, seconds, most_late):
    recovered_at, _, parked = outage(seconds, jobs)

    assert parked == 0
    assert recovered_at - seconds <= most_late


@pytest.mark.parametrize("jobs", [2, 3, 5, 20])
def test_one_turn_that_goes_well_in_an_outage_parks_nothing(jobs):
    assert [outage(3_600, jobs, blip_at)[2] for blip_at in range(30)] == [0] * 30


def test_a_lone_message_is_tried_ever_more_rarely_and_parked_after_a_day():
    parked_at, turns, parked = outage(7 * 86_400, 1)

    assert parked == 1
    assert 86_400 <= parked_at <= 86_400 + 4_500
    assert turns < 70


def test_an_ill_agent_keeps_its_mail_for_days():
    assert outage(7 * 86_400, 2)[2] == 0


def test_agents_that_fail_together_come_back_apart():
    ill, undone = FailureRecord(6, 0, 60), Undone(2, False, None, True)

    assert len({judge(ill, undone, handled=0).hold_seconds for _ in range(20)}) == 20
