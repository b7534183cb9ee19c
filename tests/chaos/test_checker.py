"""Doctored histories: each violation is caught, and each allowed race is not."""

import pytest

from chaos.check.checker import check
from chaos.check.verdict import VIOLATIONS, Limits
from chaos.history import (
    EVERYWHERE,
    PERSON,
    Ack,
    Change,
    Errand,
    ErrandPost,
    Fault,
    Inbox,
    Mail,
    OpenTurn,
    Post,
    Receipt,
    Start,
    Stored,
    Surprise,
)

ANN, BOB, WRITER, NEIGHBOUR = 1, 2, 4, 9
NEXT_DOOR = 5


def change(fact, value, invoked, completed, agents=(BOB,)):
    channel = EVERYWHERE if fact in ("paused", "revoked") else 0
    return Change(fact, agents, channel, value, invoked, completed)


def post(number, invoked, *, author=PERSON, mentions=(), takes=0.1):
    return Post(number, 0, author, mentions, invoked, None if takes is None else invoked + takes)


def got(agent, *numbers, at, steer=False, since=0, acked=True):
    return Receipt((agent,), tuple(Mail(number, steer) for number in numbers), since, at, acked)


def verdict_on(*records):
    """Both agents participate and are subscribed from the start."""
    joined = [change(fact, True, 0, 1, (ANN, BOB)) for fact in ("participates", "subscribed")]
    return check([Start(7, (ANN,)), *joined, *records], Limits())


def violations(*records):
    return dict(verdict_on(*records).counts)


# Ann shows that post 1 was routed between 10 and 11.
ROUTED = post(1, 10), got(ANN, 1, at=11)
MENTIONED = post(1, 10, mentions=(BOB,)), got(ANN, 1, at=11)
BOB_GOT_IT = got(BOB, 1, at=12)
BOB_WAS_STEERED = got(BOB, 1, at=12, steer=True)
UNSUBSCRIBED = change("subscribed", False, 2, 3)
MOVED_OUT = change("participates", False, 2, 3)
TWO_POSTS = post(1, 10), post(2, 12), got(ANN, 1, at=11), got(ANN, 2, at=13)
TWO_AUTHORS = post(1, 10), post(2, 10, author=3), got(ANN, 1, 2, at=11)
MOVED_OUT_LATER = change("participates", False, 12, 13)
BOB_THINKS = Start(7, (ANN,), thinking_agents=(BOB,))
TWO_WORKSPACES = (
    Start(7, (ANN,), neighbour_agents=(NEIGHBOUR,), neighbour_channels=(NEXT_DOOR,)),
    *(Change(fact, (NEIGHBOUR,), NEXT_DOOR, True, 0, 1) for fact in ("participates", "subscribed")),
    Post(2, NEXT_DOOR, PERSON, (), 10, 10.1),
    got(NEIGHBOUR, 2, at=11),
    *ROUTED,
    BOB_GOT_IT,
)
DIGESTED = Post(1, 0, PERSON, (), 10, 10.1, digest=77), got(ANN, 1, at=11), BOB_GOT_IT


def steered_at(at):
    return [BOB_THINKS, *MENTIONED, got(BOB, 1, at=at, steer=True)]


def writer_paused(pause, resume):
    """Each is the times of a call and of its answer."""
    return [change("paused", True, *pause, (WRITER,)), change("paused", False, *resume, (WRITER,))]


def both_got(*numbers, at):
    return [got(ANN, *numbers, at=at), got(BOB, *numbers, at=at)]


def writer_steers_ann(at):
    written = post(1, 10, author=WRITER, mentions=(ANN,))
    return [written, got(ANN, 1, at=at, steer=True), got(BOB, 1, at=at)]


WRITTEN = post(1, 10, author=WRITER)
PAUSED_UNTIL_20 = writer_paused((2, 3), (20, 21))
HELD = *PAUSED_UNTIL_20, WRITTEN

POSTED, ANSWERED = ErrandPost("job", "a", 10, False), ErrandPost("job", "b", 11, True)

CAUGHT = {
    "unanswered": {
        "a job": [Errand("job"), POSTED],
        "a requester was not told": [Errand("job", is_request=True), POSTED, ANSWERED],
    },
    "answered_twice": {"a job": [Errand("job"), ANSWERED, ErrandPost("job", "c", 12, True)]},
    "fired_early": {"a timer": [Errand("job", due=10.01), POSTED, ANSWERED]},
    "lost": {
        "never came": [*ROUTED],
        "a steer never came": [UNSUBSCRIBED, *MENTIONED],
        "came only in a turn that failed": [*ROUTED, got(BOB, 1, at=12, acked=False)],
        "did not come on return": [MOVED_OUT, *ROUTED, change("participates", True, 20, 21)],
        "subscribing again forfeited it": [*ROUTED, change("subscribed", True, 20, 21)],
        "unsubscribing forfeited a steer": [*MENTIONED, change("subscribed", False, 20, 21)],
        "was skipped before leaving": [
            *TWO_POSTS,
            got(BOB, 2, at=14),
            change("subscribed", False, 20, 21),
        ],
        "a steer to one who ends outside the channel": [
            *MENTIONED,
            post(2, 50, mentions=(BOB,)),
            got(ANN, 2, at=51),
            got(BOB, 2, at=51, steer=True),
            change("participates", False, 110, 111),
        ],
        "came only to a run that was killed": [
            *TWO_POSTS,
            got(BOB, 1, 2, at=14, acked=False),
            Ack(BOB, (2,)),
        ],
        "did not come after a pause": [
            change("paused", True, 2, 3),
            *ROUTED,
            change("paused", False, 20, 21),
        ],
        "did not come after its author's pause": [*HELD, got(ANN, 1, at=22)],
        "a steer did not come after its author's pause": [
            *PAUSED_UNTIL_20,
            post(1, 10, author=WRITER, mentions=(BOB,)),
            got(ANN, 1, at=22),
        ],
        "came as neither kind in a race": [
            MOVED_OUT,
            *MENTIONED,
            change("participates", True, 10.5, 12),
        ],
    },
    "not_owed": {
        "its own post": [post(1, 10, author=BOB), got(ANN, 1, at=11), BOB_GOT_IT],
        "nobody posted it": [BOB_GOT_IT],
        "unsubscribed": [UNSUBSCRIBED, *ROUTED, BOB_GOT_IT],
        "routed before it subscribed": [
            UNSUBSCRIBED,
            *ROUTED,
            change("subscribed", True, 11.1, 11.2),
            BOB_GOT_IT,
        ],
        "forfeited, though it subscribed anew": [
            *ROUTED,
            change("subscribed", False, 12, 13),
            change("subscribed", True, 14, 15),
            got(BOB, 1, since=16, at=17),
        ],
        "routed just after a move": [change("participates", False, 9, 9.9), *ROUTED, BOB_GOT_IT],
        "a steer outside the subtree": [MOVED_OUT, *MENTIONED, BOB_WAS_STEERED],
        "handed over long after a move": [
            *ROUTED,
            change("participates", False, 12, 13),
            got(BOB, 1, since=15.1, at=16),
        ],
        "handed over on a quiet stream, 100 s after a move": [
            *ROUTED,
            MOVED_OUT_LATER,
            got(BOB, 1, since=10, at=113),
        ],
        "likewise, with a fault that explains only a part": [
            *ROUTED,
            MOVED_OUT_LATER,
            Fault("freeze_api", "api-1", 20, 110),
            got(BOB, 1, since=10, at=116),
        ],
        "routed just after a pause": [change("paused", True, 9, 9.9), *ROUTED, BOB_GOT_IT],
        "handed over long after a pause": [
            *ROUTED,
            change("paused", True, 12, 13),
            got(BOB, 1, since=15.1, at=16),
        ],
        "before its author's resume began": [*HELD, got(BOB, 1, at=19.9), got(ANN, 1, at=22)],
        "a steer from a paused author": [
            *PAUSED_UNTIL_20,
            post(1, 10, author=WRITER, mentions=(BOB,)),
            BOB_WAS_STEERED,
            got(ANN, 1, at=22),
        ],
        "an unanswered post of a paused author": [
            *PAUSED_UNTIL_20,
            post(1, 10, author=WRITER, takes=None),
            BOB_GOT_IT,
        ],
        "to a revoked key": [change("revoked", True, 9, 9.9), *ROUTED, BOB_GOT_IT],
    },
    "stored_twice": {
        "a timer": [Errand("job"), POSTED, ANSWERED, ErrandPost("job", "c", 12, False)],
        "two ids": [*ROUTED, BOB_GOT_IT, Stored(1, "a"), Stored(1, "b")],
    },
    "out_of_order": {
        "two agents disagree": [*TWO_AUTHORS, got(BOB, 2, 1, at=12)],
        "released in reverse": [*HELD, post(2, 12, author=WRITER), *both_got(2, 1, at=22)],
        "a post after the resume overtakes a held one": [
            *HELD,
            post(2, 22, author=WRITER),
            *both_got(2, 1, at=23),
        ],
        "all agree, against the author": [
            *TWO_POSTS[:2],
            got(ANN, 2, 1, at=13),
            got(BOB, 2, 1, at=13),
        ],
    },
    "wrong_kind": {
        "a steer with no mention": [*ROUTED, BOB_WAS_STEERED],
        "a deliver for a mention": [*MENTIONED, BOB_GOT_IT],
        "a deliver for one who is only steered": [UNSUBSCRIBED, *MENTIONED, BOB_GOT_IT],
        "both, in a race that allows either": [
            MOVED_OUT,
            *MENTIONED,
            change("participates", True, 10.5, 11.5),
            BOB_GOT_IT,
            BOB_WAS_STEERED,
        ],
    },
    "unsettled": {
        "acks that were never stored": [
            *ROUTED,
            *(got(BOB, 1, at=at) for at in (12, 72, 192)),
            Inbox(BOB, owed=1, parked=0),
        ],
        "parked": [*ROUTED, BOB_GOT_IT, Inbox(BOB, owed=0, parked=1)],
    },
    "mid_turn": {
        "a deliver": [*ROUTED, OpenTurn(BOB, 9, 15), BOB_GOT_IT],
        "a repeat of what the turn took": [
            *ROUTED,
            BOB_GOT_IT,
            OpenTurn(BOB, 12.1, 15),
            got(BOB, 1, at=13),
        ],
    },
    "late_steers": {
        "to an idle agent": [
            post(1, 10, mentions=(ANN,)),
            got(ANN, 1, at=13, steer=True),
            BOB_GOT_IT,
        ],
        "kept until the end of a turn": [OpenTurn(BOB, 9, 14), *steered_at(14.1)],
        "long after a fault": [Fault("kill_redis", "redis", 9, 11), *steered_at(18.1)],
        "before a fault that came too late to excuse it": [
            Fault("kill_redis", "redis", 13, 14),
            *steered_at(15),
        ],
        "its author had been resumed": [*writer_paused((2, 3), (8, 9.9)), *writer_steers_ann(13)],
        "its author was paused only later": [
            *writer_paused((13.1, 14), (20, 21)),
            *writer_steers_ann(13),
        ],
        "not while the workers were down": [
            Fault("outage_workers", "workers (frozen)", 9, 23),
            *steered_at(23.1),
        ],
    },
    "garbled": {
        "every copy": [*DIGESTED, Stored(1, "a", 78)],
        "one copy": [*DIGESTED, Stored(1, "a", 77), Stored(1, "a", 78)],
    },
    "crossed": {
        "to the neighbours": [*TWO_WORKSPACES, got(NEIGHBOUR, 1, at=12)],
        "from the neighbours": [*TWO_WORKSPACES, got(BOB, 2, at=12)],
    },
    "surprises": {"an unexpected error": [Surprise(1, "INTERNAL")]},
}

ALLOWED = {
    "an errand": [
        Errand("job", 10, True),
        POSTED,
        ANSWERED,
        ErrandPost("job", "b", 11, True, True),
    ],
    "a plain delivery": [*ROUTED, BOB_GOT_IT, Stored(1, "a"), Stored(1, "a")],
    "a steer to the unsubscribed": [UNSUBSCRIBED, *MENTIONED, BOB_WAS_STEERED],
    "an author is not owed its post": [post(1, 10, author=BOB), got(ANN, 1, at=11)],
    "an unanswered post never came": [post(1, 10, takes=None)],
    "an unanswered post came late": [
        post(1, 10, takes=None),
        post(2, 12),
        got(ANN, 2, 1, at=20),
        got(BOB, 2, 1, at=20),
    ],
    "routed after the answer, to a new subscriber": [
        UNSUBSCRIBED,
        *ROUTED,
        change("subscribed", True, 10.5, 10.6),
        BOB_GOT_IT,
    ],
    "routed before a racing subscription": [
        UNSUBSCRIBED,
        *ROUTED,
        change("subscribed", True, 9, 10.5),
    ],
    "an unanswered unsubscribe did nothing": [
        change("subscribed", False, 2, None),
        *ROUTED,
        BOB_GOT_IT,
    ],
    "an unanswered unsubscribe took effect": [change("subscribed", False, 2, None), *ROUTED],
    "an unanswered return did nothing": [MOVED_OUT, change("participates", True, 4, None), *ROUTED],
    "the tail is forfeited": [*TWO_POSTS, BOB_GOT_IT, change("subscribed", False, 20, 21)],
    "withheld from one who stays away": [MOVED_OUT, *ROUTED],
    "a mention while away comes as a deliver": [
        MOVED_OUT,
        *MENTIONED,
        change("participates", True, 20, 21),
        got(BOB, 1, since=20, at=20.5),
    ],
    "long on its way to one who was moved": [
        *ROUTED,
        change("participates", False, 12, 13),
        Fault("freeze_api", "api-1", 15, 59),
        got(BOB, 1, since=14.9, at=60),
    ],
    "slow on its way to one who was moved": [*ROUTED, MOVED_OUT_LATER, got(BOB, 1, at=24.9)],
    "left unread by one who was moved": [
        Start(7, (ANN,), deaf_agents=(BOB,)),
        *ROUTED,
        MOVED_OUT_LATER,
        got(BOB, 1, since=10, at=113),
    ],
    "a steer is withheld until the return": [
        *MENTIONED,
        MOVED_OUT_LATER,
        change("participates", True, 110, 111),
        got(BOB, 1, at=112, steer=True),
    ],
    "on its way at a pause": [
        *ROUTED,
        change("paused", True, 11, 11.5),
        got(BOB, 1, since=13, at=14),
    ],
    "raced a pause": [change("paused", True, 9, 10.5), *ROUTED, BOB_GOT_IT],
    "came before the answer to a resume": [
        change("paused", True, 2, 3),
        *ROUTED,
        change("paused", False, 11.9, 12.5),
        BOB_GOT_IT,
    ],
    "held until its author's resume": [*HELD, *both_got(1, at=22)],
    "came before the answer to its author's resume": [*HELD, *both_got(1, at=20.1)],
    "raced its author's pause": [
        *writer_paused((9, 10.05), (20, 21)),
        WRITTEN,
        *both_got(1, at=11),
    ],
    "routed before its author's pause, and came during it": [
        *writer_paused((10.5, 10.6), (20, 21)),
        WRITTEN,
        *both_got(1, at=15),
    ],
    "an unanswered pause of its author did nothing": [
        change("paused", True, 2, None, (WRITER,)),
        WRITTEN,
        *both_got(1, at=11),
    ],
    "released between two pauses, and came in the second": [
        *HELD,
        *writer_paused((22, 23), (30, 31)),
        *both_got(1, at=25),
    ],
    "another author overtakes a held post": [*HELD, post(2, 12), *both_got(2, 1, at=22)],
    "released to one who subscribed meanwhile": [
        UNSUBSCRIBED,
        *HELD,
        change("subscribed", True, 15, 16),
        *both_got(1, at=22),
    ],
    "a steer waits for its author's resume": [*PAUSED_UNTIL_20, *writer_steers_ann(22)],
    "a steer was still unrouted at its author's pause": [
        *writer_paused((10.2, 10.3), (20, 21)),
        *writer_steers_ann(22),
    ],
    "came to a new key": [
        change("revoked", True, 2, 3),
        *ROUTED,
        change("revoked", False, 11.5, 11.5),
        BOB_GOT_IT,
    ],
    "an ack was lost and made again": [*ROUTED, BOB_GOT_IT, got(BOB, 1, at=13), Inbox(BOB, 0, 0)],
    "acked after it came": [*ROUTED, got(BOB, 1, at=12, acked=False), Ack(BOB, (1,))],
    "a deliver crosses the start of a turn": [*ROUTED, BOB_GOT_IT, OpenTurn(BOB, 12, 15)],
    "a deliver comes when the turn may have ended": [*ROUTED, OpenTurn(BOB, 9, 12), BOB_GOT_IT],
    "another agent is in a turn": [*ROUTED, OpenTurn(ANN, 11.5, 15), BOB_GOT_IT],
    "a steer comes mid-turn": [OpenTurn(BOB, 9, 15), *steered_at(12)],
    "a steer waits for a fault and the recovery": [
        Fault("kill_redis", "redis", 11, 30),
        *steered_at(36.9),
    ],
    "a steer is a few seconds late without workers": [
        Fault("outage_workers", "workers (frozen)", 9, 23),
        *steered_at(20),
    ],
    "a steer waits for its own post": [
        BOB_THINKS,
        post(1, 10, mentions=(BOB,), takes=5),
        got(ANN, 1, at=15),
        got(BOB, 1, at=15, steer=True),
    ],
    "a steer waits for an agent that delays itself": [*MENTIONED, got(BOB, 1, at=50, steer=True)],
    "its author saw a draft": [*DIGESTED, Stored(1, "a", None), Stored(1, "a", 77)],
    "each workspace gets its own": TWO_WORKSPACES,
    "a steer overtakes": [
        post(1, 10),
        post(2, 12, mentions=(BOB,)),
        got(ANN, 1, 2, at=13),
        got(BOB, 2, at=13, steer=True),
        got(BOB, 1, at=14),
    ],
    "repeats come in any order": [
        *TWO_POSTS,
        got(BOB, 1, 2, at=14, acked=False),
        got(BOB, 2, 1, at=15),
    ],
}


@pytest.mark.parametrize(
    ("violation", "case"), [(violation, case) for violation in CAUGHT for case in CAUGHT[violation]]
)
def test_a_violation_is_counted_once_and_as_what_it_is(violation, case):
    assert violations(*CAUGHT[violation][case]) == {violation: 1}


def test_every_count_has_a_history_that_raises_it():
    assert CAUGHT.keys() == set(VIOLATIONS)


@pytest.mark.parametrize("case", ALLOWED)
def test_what_the_promises_allow_raises_no_alarm(case):
    assert violations(*ALLOWED[case]) == {}


def test_a_cycle_that_no_two_agents_show_is_out_of_order():
    posts = [post(number, 10, author=10 + number, takes=None) for number in (1, 2, 3)]
    third = [change(fact, True, 0, 1, (3,)) for fact in ("participates", "subscribed")]
    seen = got(ANN, 1, 2, at=11), got(BOB, 2, 3, at=11), got(3, 3, 1, at=11)
    assert violations(*posts, *third, *seen) == {"out_of_order": 1}


def test_repeats_are_counted_apart_from_deliveries():
    verdict = verdict_on(*ROUTED, BOB_GOT_IT, got(BOB, 1, at=13), got(BOB, 1, at=14))
    assert (verdict.deliveries, verdict.repeats, verdict.required) == (2, 2, 2)


def test_recovery_lasts_until_prompt_agents_have_the_backlog_and_a_new_post():
    fault = Fault("kill_redis", "redis", 9, 11)
    mail = got(ANN, 1, at=14), got(ANN, 2, at=23), got(BOB, 1, 2, at=50)
    assert verdict_on(fault, *TWO_POSTS[:2], *mail).recovery_seconds == {fault: 12}


@pytest.mark.parametrize("held_at", [10, 11.5], ids=["in the backlog", "first after the healing"])
def test_recovery_is_measured_without_a_held_post(held_at):
    fault = Fault("kill_redis", "redis", 9, 11)
    posts = post(1, held_at, author=WRITER), post(2, 12)
    verdict = verdict_on(fault, *PAUSED_UNTIL_20, *posts, *both_got(2, at=13), *both_got(1, at=22))
    assert verdict.recovery_seconds == {fault: 2}


def test_only_a_post_made_wholly_within_a_pause_is_counted_as_held():
    racing = post(2, 2.95, author=WRITER), post(3, 19.95, author=WRITER)
    verdict = verdict_on(*HELD, *racing, post(4, 10))
    assert (verdict.posts, verdict.held_posts) == (4, 1)


def test_recovery_is_not_blamed_for_the_time_of_another_fault():
    first, second = Fault("kill_api", "api-1", 9, 11), Fault("kill_redis", "redis", 13, 30)
    verdict = verdict_on(first, second, post(1, 10), got(ANN, 1, at=33))
    assert verdict.recovery_seconds == {first: 3, second: 3}
