"""What Python would take apart in silence, or fail on only when mail comes, is refused at once."""

from functools import partial, wraps

import pytest

from compass_client import ask, asks_of, question, run_agent, text_of
from tests.sdk.support import Script, soon
from tests.support.waiting import eventually


async def test_content_of_a_wrong_type_is_not_stored(admin, scout):
    draft = await admin.post("@scout", (each for each in ("One", "Two")), streaming=True)
    secret = {"status": "s3cret"}

    for content in secret, {}, [secret], [{"text": "a"}], {"a", "b"}, b"a", None, 7, [["a"]]:
        for call in partial(admin.post, "@scout"), partial(admin.update_message, draft):
            with pytest.raises(TypeError, match="data=") as refused:
                await call(content)
            assert "s3cret" not in str(refused.value)

    assert [text_of(each) for each in await admin.list_messages("@scout")] == ["One\n\nTwo"]


async def test_a_reply_of_a_wrong_type_is_refused(admin, runner, scout):
    script = Script()
    await runner.add(script, scout.key)
    await admin.post("@scout", "Status?")
    turn = await script.turn()

    with pytest.raises(TypeError, match="not dict"):
        await turn.reply(turn.deliveries[0], {"status": "ok"})


@pytest.mark.parametrize("wrong", [[{"handle": "scout"}], b"scout", [7], 7])
async def test_a_list_of_a_wrong_type_is_refused(admin, wrong):
    for call in (
        lambda: admin.create_channel("team", members=wrong),
        lambda: admin.list_tasks(status=wrong),
        lambda: admin.ack(wrong),
        lambda: admin.discard_parked("scout", wrong),
    ):
        with pytest.raises(TypeError, match="a string or a list of strings"):
            await call()


async def test_a_channel_of_a_wrong_type_is_refused(admin):
    with pytest.raises(TypeError, match="its name or its id, not NoneType"):
        await admin.post(None, "text")


async def test_a_dict_keyed_by_handles_names_members(admin, scout):
    channel = await admin.create_channel("team", members={"scout": scout})

    assert len(await admin.list_members(channel)) == 2


@pytest.mark.parametrize("wrong", [{"Yes": "Ships today"}, b"Yes", [7], 7])
def test_a_question_of_a_wrong_type_is_refused(wrong):
    with pytest.raises(TypeError, match="a string or a list of strings"):
        question("Which?", wrong)
    with pytest.raises(TypeError, match=r"question\(\)"):
        ask(wrong)


async def test_an_answer_of_a_wrong_type_does_not_close_the_ask(admin, scout):
    block = ask(question("Ship it?", ["Yes", "No"]), "Why?")
    (asked,) = asks_of(await admin.with_key(scout.key).post(scout.home_channel_id, block))

    for wrong in False, 0, {"Yes": False}:
        with pytest.raises(TypeError, match="a string or a list of strings"):
            await admin.answer(asked, wrong, "Because")

    assert len(await admin.list_asks()) == 1


def plain_generator(turn):
    yield


async def generator(turn):
    yield


async def test_a_handler_that_would_never_run_is_refused_and_displaces_nobody(
    admin, runner, scout, world, monkeypatch
):
    script = Script()
    await runner.add(script, scout.key)
    monkeypatch.setenv("COMPASS_URL", world.address)

    for handler in plain_generator, partial(plain_generator), generator, Script, None:
        with pytest.raises(TypeError, match="async def"):
            await runner.add(handler, scout.key)
    with pytest.raises(TypeError, match="async def"):
        await soon(run_agent(generator, scout.key))

    await admin.post("@scout", "Still there?")
    assert await script.handle() == ["Still there?"]


async def test_a_lambda_that_returns_no_coroutine_handles_its_mail_once(admin, runner, scout):
    texts = []
    await runner.add(lambda turn: texts.extend(each.text for each in turn.deliveries), scout.key)

    await admin.post("@scout", "One")
    await eventually(lambda: texts)
    await admin.post("@scout", "Two")
    await eventually(lambda: "Two" in texts)
    await runner.close()

    assert texts == ["One", "Two"]
    left = await admin.peek_inbox("scout")
    assert (len(left.deliveries), left.remaining) == (0, 0)


def decorated(handler):
    @wraps(handler)
    def wrapper(turn):
        return handler(turn)

    return wrapper


@pytest.mark.parametrize(
    "make",
    [
        partial,
        lambda script: script.__call__,
        lambda script: partial(Script.__call__, script),
        lambda script: decorated(script.__call__),
    ],
)
async def test_whatever_is_async_underneath_is_a_handler(admin, runner, scout, make):
    script = Script()
    await runner.add(make(script), scout.key)

    await admin.post("@scout", "Hello")

    assert await script.handle() == ["Hello"]
