"""The stub of `compass_client.testing`. What takes `play` runs on a real fleet too."""

import asyncio
from functools import partial

import pytest

from compass_client import (
    AlreadyExists,
    CompassError,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    Result,
    testing,
)
from compass_client.testing import Mail, Sent
from tests.builders.real_play import play_for_real

A, B = Mail("a"), Mail("b")
STEER = Mail("@agent stop", is_steer=True)


@pytest.fixture(params=["stub", "fleet"])
def play(request):
    if request.param == "stub":
        return testing.play_async
    return partial(play_for_real, request.getfixturevalue("world"))


async def test_it_replies_finishes_once_and_posts(play):
    async def handle(turn):
        a, b = turn.deliveries
        await turn.reply(a, "looking")
        first = await turn.finish(a, "done")
        assert (await turn.finish(a, "done again")).id == first.id
        await turn.agent.client.post(
            "#news", f"{turn.agent.handle} in {b.channel_name}/{b.topic_name}"
        )

    played = await play(handle, ["a", "b"])

    assert played.replied == [Sent("looking", to=A)]
    assert played.finished == [Sent("done", to=A)]
    assert played.posted == [Sent("agent in agent/general", to="news")]
    assert played.acked == [A, B]


async def test_a_plain_handler_passes_data_and_files(play):
    mail = Mail("a", data={"id": 2**63}, files={"big": bytes(range(256)) * 5_000, "none": b""})

    def handle(turn):
        (job,) = turn.deliveries
        turn.finish(job, str(len(job.files[0].read())), data=job.data, files=job.files)

    played = await play(handle, mail)

    assert played.finished == [Sent("1280000", data=mail.data, files=mail.files, to=mail)]


async def test_only_the_steers_that_it_read_are_acked(play):
    async def handle(turn):
        assert [each.text for each in turn.deliveries] == ["a"]
        steer = await turn.next_steer()
        await turn.reply(steer, f"steered: {steer.is_steer}")

    played = await play(handle, "a", steers=["@agent stop", "@agent unread"])

    assert played.replied == [Sent("steered: True", to=STEER)]
    assert played.acked == [A, STEER]


async def test_what_it_rejects_or_snoozes_is_not_acked(play):
    async def handle(turn):
        a, b, c, d = turn.deliveries
        await turn.reject(a, "no good")
        await turn.snooze(b, 600)
        await turn.finish(c, "done")
        await turn.reject(c, "too late")
        await turn.snooze(d, 600)
        await turn.reject(d, "no time")
        await turn.finish(d, "after all")

    played = await play(handle, ["a", "b", "c", "d"])

    assert played.rejected == [(A, "no good")]
    assert played.snoozed == [(B, 600)]
    assert played.acked == [Mail("c"), Mail("d")]


async def test_a_failure_acks_only_what_was_finished(play):
    async def handle(turn):
        await turn.finish(turn.deliveries[1], "done")
        raise KeyError("oops")

    played = await play(handle, ["a", "b"], catch=True)

    assert (repr(played.error), played.acked) == ("KeyError('oops')", [B])


async def test_requests_get_their_scripted_answers(play):
    answers = {
        "one": ["first", Mail("second", data=[1], files={"f": b"x"})],
        "no": Result("failed", "I will not"),
        "slow": Result("expired"),
        "#jobs": lambda sent: sent.text.upper(),
    }

    async def handle(turn):
        results = [await turn.request("one", words, key="k") for words in ("go", "go again")]
        results.append(await turn.request("@One", "more", data=5))
        assert (results[2].data, await results[2].files[0].read()) == ([1], b"x")
        results.append(await turn.request(f"{turn.deliveries[0].author}/no", "please"))
        results.append(await turn.request("slow", "hurry", timeout=0.5))
        results += await turn.gather("#jobs", ["x", "y"])
        await turn.finish(turn.deliveries[0], data=[[x.state, x.text] for x in results])

    played = await play(handle, "a", answers=answers)

    assert played.finished[0].data == [
        *(["answered", text] for text in ("first", "first", "second")),
        ["failed", "I will not"],
        ["expired", ""],
        ["answered", "X"],
        ["answered", "Y"],
    ]
    assert played.requested == [
        Sent("go", to="one"),
        Sent("more", data=5, to="one"),
        Sent("please", to="no"),
        Sent("hurry", to="slow"),
        Sent("x", to="#jobs"),
        Sent("y", to="#jobs"),
    ]


async def test_it_is_refused_the_same_things(play):
    async def handle(turn):
        (job,) = turn.deliveries
        sent = await turn.reply(job, "draft", streaming=True)
        await turn.agent.client.update_message(sent, "whole", final=True)
        for _ in range(2):
            await turn.reply(job, "once", client_request_id="id")
        for error, call in [
            (FailedPrecondition, turn.agent.client.update_message(sent, "later")),
            (AlreadyExists, turn.reply(job, "other", client_request_id="id")),
            (InvalidArgument, turn.reply(job)),
            (InvalidArgument, turn.reply(job, "a\0")),
            (InvalidArgument, turn.reply(job, "x" * 300_000)),
            (NotFound, turn.request("nobody", "hello")),
            (TypeError, turn.reply(job, {"a": 1})),
        ]:
            with pytest.raises(error):
                await call

    played = await play(handle, "a")

    assert [each.text for each in played.replied] == ["whole", "once"]


def test_the_stub_needs_no_loop_and_has_usage_and_posts_made_together():
    async def handle(turn):
        (job,) = turn.deliveries
        assert (job.author_name, job.is_job, job.channel_name) == ("ana/lead", True, "jobs")
        await asyncio.gather(turn.reply(job, "1"), turn.reply(job, "2"))
        await turn.agent.client.remind("later", delay=60)
        await turn.report_usage(model="m", input_tokens=3)

    played = testing.play(handle, Mail("a", author="ana/lead", is_job=True, channel="jobs"))

    assert [each.text for each in played.replied] == ["1", "2"]
    assert played.posted == [Sent("later", to="@agent")]
    assert [(each.model, each.input_tokens) for each in played.usage] == [("m", 3)]


def test_the_stub_raises_what_goes_wrong():
    with pytest.raises(CompassError, match="CreateTask needs a server"):
        testing.play(lambda turn: turn.agent.client.create_task("Ship"), "a")
    with pytest.raises(TimeoutError):
        testing.play(lambda turn: turn.next_steer(), "a", timeout=0.05)
    with pytest.raises(AssertionError, match="more often"):
        testing.play(lambda turn: turn.gather("w", ["1", "2"]), "a", answers={"w": ["only"]})
