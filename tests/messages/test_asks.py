from functools import partial

import pytest

from compass.v1 import comms_pb2 as pb
from tests.delivery.helpers import owed
from tests.support.comms import MADE_UP_ID, OWNER_ONLY, race, refusal, refusals
from tests.support.errors import refused

YES = {"question_id": "ship", "chosen_option_ids": ["yes"]}
SKIP = {"question_id": "where"}


def ask_block(question="Ship it?", **fields):
    options = [{"id": "yes"}, {"id": "no"}]
    questions = [
        {"question_id": "ship", "question": question, "options": options},
        {"question_id": "where", "options": options, "allow_multiple": True},
    ]
    return {"ask": {"questions": questions, **fields}}


def ask(actor, channel, **fields):
    return actor.PostMessage(channel_id=channel.id, blocks=[ask_block(**fields)]).message


def ask_id(message):
    return message.blocks[-1].ask.ask_id


def history(actor, channel):
    return actor.ListMessages(channel_id=channel.id).messages


def presence(agent):
    agent.fetch()
    (entry,) = [each for each in agent.GetRoster().entries if each.agent_account_id == agent.id]
    return entry.presence


def test_an_answer_marks_the_ask_and_steers_the_waiting_asker(team):
    asking = ask(team.worker, team.room)
    assert presence(team.worker) == pb.AGENT_PRESENCE_WAITING
    both = {"question_id": "where", "chosen_option_ids": ["yes", "no"], "custom_text": "canaries"}

    team.lead.RespondToAsk(ask_id=ask_id(asking), answers=[both, YES])

    answer, marked = history(team.lead, team.room)
    block = answer.blocks[0].ask_answer
    assert (block.ask, block.asker_account_id) == (marked.blocks[0].ask, team.worker.id)
    assert block.ask.answered
    assert [list(q.chosen_option_ids) for q in block.ask.questions] == [["yes"], ["yes", "no"]]
    assert owed(team.worker) == ["!"]
    assert presence(team.worker) == pb.AGENT_PRESENCE_IDLE
    for query in "canary", "shipping":
        assert len(team.lead.SearchMessages(query=query).messages) == 2


def test_an_ask_is_answered_once_in_a_race_and_under_owner_only(world, team):
    channel = world.channel("orders", [team.lead, team.worker])
    team.admin.SetChannelPolicy(
        channel_id=channel.id, post_policy=OWNER_ONLY, owner_handle=team.lead.ref
    )
    request = {"ask_id": ask_id(ask(team.lead, channel)), "answers": [YES, SKIP]}

    outcomes = race(*(partial(a.RespondToAsk, **request) for a in [team.worker, team.admin] * 3))

    assert refusals(outcomes) == ["ALREADY_EXISTS"] * 5
    assert len(history(team.lead, channel)) == 2
    assert owed(team.lead) == ["!"]


def test_a_bad_answer_leaves_the_ask_open(team):
    asking = ask(team.worker, team.room)
    for answers in (
        [YES],
        [YES, YES, SKIP],
        [YES, SKIP, {"question_id": "other"}],
        [{**YES, "chosen_option_ids": ["maybe"]}, SKIP],
        [{**YES, "chosen_option_ids": ["yes", "no"]}, SKIP],
        [{**YES, "custom_text": "no"}, SKIP],
        [YES, {**SKIP, "chosen_option_ids": ["no", "no"]}],
        [YES, {**SKIP, "custom_text": "\0"}],
        [YES, {**SKIP, "custom_text": "x" * 400_000}],
    ):
        with refused("INVALID_ARGUMENT"):
            team.lead.RespondToAsk(ask_id=ask_id(asking), answers=answers)
    assert history(team.lead, team.room) == [asking]


def test_only_a_participating_person_gives_human_approval(team):
    request = {"ask_id": ask_id(ask(team.worker, team.room, human_approval=True))}

    hidden = refusal(team.loner.RespondToAsk, **request)
    assert hidden == refusal(team.loner.RespondToAsk, ask_id=MADE_UP_ID)
    assert hidden[0] == "NOT_FOUND"
    with refused("FAILED_PRECONDITION"):
        team.lead.RespondToAsk(**request, answers=[YES, SKIP])
    team.admin.RespondToAsk(**request, answers=[YES, SKIP])


def test_a_reworded_ask_is_a_new_one(team):
    first = team.worker.PostMessage(
        channel_id=team.room.id, blocks=[ask_block()], streaming=True
    ).message
    update = partial(team.worker.UpdateMessage, message_id=first.id)

    assert ask_id(update(blocks=[{"text": "hm"}, ask_block()]).message) == ask_id(first)
    reworded = update(blocks=[ask_block("Delete it?", ask_id=ask_id(first), answered=True)]).message

    assert ask_id(reworded) != ask_id(first)
    assert not reworded.blocks[0].ask.answered
    with refused("NOT_FOUND"):
        team.lead.RespondToAsk(ask_id=ask_id(first), answers=[YES, SKIP])
    assert presence(team.worker) == pb.AGENT_PRESENCE_WAITING
    update(blocks=[{"text": "never mind"}])
    assert presence(team.worker) == pb.AGENT_PRESENCE_IDLE


@pytest.mark.parametrize("blocks", [[{"text": "gone"}], [ask_block("Delete it?")]])
def test_an_edit_cannot_undo_an_answer(team, blocks):
    asking = ask(team.admin, team.room)
    team.admin.RespondToAsk(ask_id=ask_id(asking), answers=[YES, SKIP])
    answer, marked = history(team.admin, team.room)

    for message in answer, marked:
        with refused("FAILED_PRECONDITION"):
            team.admin.UpdateMessage(message_id=message.id, blocks=blocks)
    with refused("INVALID_ARGUMENT"):
        team.admin.UpdateMessage(message_id=marked.id, blocks=answer.blocks)
    edited = team.admin.UpdateMessage(message_id=marked.id, blocks=[{"text": "so"}, ask_block()])
    assert edited.message.blocks[1] == marked.blocks[0]
