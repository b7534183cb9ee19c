import time
from functools import partial

import pytest

from tests.support.comms import MADE_UP_ID, flat, ids, pages, race, refusal, refusals, sql
from tests.support.errors import refused


@pytest.fixture
def channel(world):
    return world.channel("c")


@pytest.fixture
def post(world, channel):
    def post(*blocks, **fields):
        fields = {"channel_id": channel.id, **fields}
        blocks = [{"text": block} if isinstance(block, str) else block for block in blocks]
        return world.admin.PostMessage(blocks=blocks, **fields).message

    return post


@pytest.fixture
def history(world, channel):
    return lambda **fields: list(world.admin.ListMessages(channel_id=channel.id, **fields).messages)


@pytest.fixture
def topics(world, channel):
    return lambda **fields: list(world.admin.ListTopics(channel_id=channel.id, **fields).topics)


def ask(*questions, **fields):
    return {"ask": {"questions": list(questions), **fields}}


def question(question_id="q", options="ab", **fields):
    return {"question_id": question_id, "options": [{"id": each} for each in options], **fields}


def test_a_post_is_stored_as_returned_in_the_home_topic(world, channel, post, history, topics):
    message = post("héllo", "🌍")

    assert history() == [message]
    assert [block.text for block in message.blocks] == ["héllo", "🌍"]
    assert (message.author_account_id, message.author_handle) == (
        world.admin.id,
        world.admin.handle,
    )
    assert message.channel_id == channel.id
    assert message.at_unix_ms == pytest.approx(time.time() * 1000, abs=120_000)
    assert [(topic.id, topic.name) for topic in topics()] == [(message.topic_id, "general")]


def test_the_home_topic_needs_no_creating(post):
    assert post("a", topic_name="General").topic_id == post("b").topic_id


def test_topics_are_created_on_request_and_match_in_any_case(world, post, topics):
    with refused("NOT_FOUND", "create_topic"):
        post("a", topic_name="Straße")

    first = post("a", topic_name="Straße", create_topic=True)

    assert post("b", topic_name=" STRASSE ").topic_id == first.topic_id
    assert post("c", topic_id=first.topic_id).topic_id == first.topic_id
    assert [(t.name, t.created_by_account_id) for t in topics()] == [("Straße", world.admin.id)]


def test_racing_posts_create_one_topic(post, history, topics):
    race(*[partial(post, "a", topic_name="new", create_topic=True)] * 8)

    assert len(topics()) == 1
    assert len(history()) == 8


def test_a_topic_of_another_channel_is_refused_like_an_unknown_one(world, post):
    foreign = world.admin.post(world.channel("other"), "a").topic_id

    answers = {refusal(partial(post, "b"), topic_id=each) for each in (foreign, MADE_UP_ID, "x")}

    assert [code for code, _ in answers] == ["INVALID_ARGUMENT"]


@pytest.mark.parametrize("create_topic", [False, True])
def test_posting_by_name_unarchives_and_by_id_does_not(fleet, world, post, topics, create_topic):
    topic_id = post("a", topic_name="old", create_topic=True).topic_id
    sql(fleet, world, "UPDATE topics SET archived = true")

    post("b", topic_id=topic_id)
    assert topics() == []
    assert [topic.archived for topic in topics(include_archived=True)] == [True]

    post("c", topic_name="OLD", create_topic=create_topic)
    assert ids(*topics()) == {topic_id}


def test_topics_are_paged(world, channel, post):
    for name in ("b:2", "É", "a", "C"):
        post("hi", topic_name=name, create_topic=True)

    paged = pages(world.admin.ListTopics, "topics", channel_id=channel.id, page_size=1)

    assert sorted(topic.name for topic in flat(paged)) == ["C", "a", "b:2", "É"]
    assert len(paged) == 4


def test_bad_messages_are_refused_by_cause_and_nothing_is_stored(post, history, topics):
    for blocks, cause in [
        ([], "no blocks"),
        (["a", {}], "Block 2 is unset"),
        ([{"ask_answer": {}}], "ask_answer"),
        (["a"] * 65, "limit is 64"),
        (["é" * 70_000] * 2, "limit is 262144"),
        (["a\0"], "NUL"),
        ([ask()], "no questions"),
        ([ask(question(""))], "empty question id"),
        ([ask(question(), question())], "repeats the question id"),
        ([ask(question(options=["a", ""]))], "empty option id"),
        ([ask(question(options="aa"))], "repeats the option id"),
        ([ask(question(recommended=2))], "recommended"),
        ([ask(question(recommended=-1))], "recommended"),
        ([ask(question(options="", recommended=0))], "recommended"),
        ([ask(question(header="\0"))], "NUL"),
    ]:
        with refused("INVALID_ARGUMENT", cause):
            post(*blocks, topic_name="new", create_topic=True)
    with refused("INVALID_ARGUMENT", "limit is 128"):
        post("a", topic_name="t" * 129, create_topic=True)
    with refused("INVALID_ARGUMENT", "channel_id"):
        post("a", channel_id="")

    assert history() == topics() == []
    assert len(post(*["x" * 4000] * 64).blocks) == 64


def test_asks_get_their_own_ids_and_lose_supplied_answers(post, history):
    answered = question(recommended=1, chosen_option_ids=["a"], custom_text="yes", timed_out=True)
    forged = ask(answered, question("free", ""), ask_id="mine", answered=True, human_approval=True)

    message = post(forged, forged)

    first, second = (block.ask for block in message.blocks)
    assert len({first.ask_id, second.ask_id, "mine", ""}) == 4
    assert (first.answered, first.human_approval) == (False, True)
    kept = first.questions[0]
    assert (kept.chosen_option_ids, kept.custom_text, kept.timed_out) == ([], "", False)
    assert kept.recommended == 1
    assert history() == [message]


def test_a_repeat_returns_the_first_message_and_routes_nothing_more(fleet, world, post, history):
    repeat = partial(post, "a", ask(question()), client_request_id="r")

    outcomes = [*race(*[repeat] * 8), repeat()]

    assert outcomes == history() * 9
    marks = "SELECT message_id FROM unrouted UNION ALL SELECT message_id FROM channel_log"
    assert sql(fleet, world, marks) == [(outcomes[0].id,)]


def test_a_request_id_cannot_be_reused_for_another_post(world, post, history, topics):
    first = post("a", client_request_id="r")

    for text, fields in [
        ("b", {}),
        ("a", {"channel_id": world.channel("other").id}),
        ("a", {"topic_name": "new", "create_topic": True}),
    ]:
        with refused("ALREADY_EXISTS", "client_request_id"):
            post(text, client_request_id="r", **fields)

    assert history() == [first]
    assert len(topics()) == 1


def test_of_racing_posts_that_differ_one_takes_the_request_id(post, history, topics):
    outcomes = race(
        *(
            partial(post, "a", client_request_id="r", topic_name=name, create_topic=True)
            for name in "abcdef"
        )
    )

    assert refusals(outcomes) == ["ALREADY_EXISTS"] * 5
    assert len(history()) == len(topics()) == 1


def test_request_ids_are_per_author(team):
    posts = [
        author.post(team.room, "a", client_request_id="r") for author in (team.lead, team.worker)
    ]

    assert len(ids(*posts)) == 2


def test_a_post_does_not_wait_for_a_change_to_its_channel(fleet, world, channel, post, history):
    with fleet.database.transaction(world.id) as conn:
        conn.exec_driver_sql("SELECT FROM channels FOR NO KEY UPDATE")
        conn.exec_driver_sql("SELECT FROM channel_heads FOR UPDATE")
        posted = [post("a"), post("b")]

    assert history() == posted[::-1]


def test_history_is_newest_first_in_bounded_pages(post, history):
    newest_first = [post(str(number)) for number in range(205)][::-1]

    assert history() == newest_first[:50]
    assert history(limit=2**32 - 1) == newest_first[:200]
    assert history(limit=3, before_message_id=newest_first[9].id) == newest_first[10:13]
    assert history(before_message_id=newest_first[-1].id) == []


def test_history_can_be_narrowed_to_a_topic_of_the_channel(world, post, history):
    aside = [post(text, topic_name="aside", create_topic=True) for text in "ab"]
    general = post("c")
    foreign = world.admin.post(world.channel("other"), "d")

    assert history(topic_id=aside[0].topic_id, before_message_id=general.id) == aside[::-1]
    assert history(topic_id=foreign.topic_id) == []
    answers = {refusal(history, before_message_id=each) for each in (foreign.id, MADE_UP_ID, "x")}
    assert [code for code, _ in answers] == ["INVALID_ARGUMENT"]
