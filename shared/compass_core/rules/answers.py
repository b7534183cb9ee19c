"""The rules for answering an ask, and for what an edit may do to one."""

from collections.abc import Sequence

from compass.v1 import comms_pb2
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.ids import new_id
from compass_core.rules.blocks import asks_in, drop_answers
from compass_core.rules.names import quoted, refuse_nul
from compass_core.settings import KIB, Limits

# So that an ask in a message of the largest size can still be answered.
_ROOM_FOR_ANSWERS = 64 * KIB


def fill_in(ask: comms_pb2.Ask, answers: Sequence[comms_pb2.AskQuestionAnswer]) -> None:
    unanswered = {question.question_id: question for question in ask.questions}
    for answer in answers:
        question = unanswered.pop(answer.question_id, None)
        if question is None:
            raise InvalidArgument(
                f"The question {quoted(answer.question_id)} is answered twice, or is not in this "
                "ask. Answer each of its questions once."
            )
        _check_answer(question, answer)
        question.chosen_option_ids.extend(answer.chosen_option_ids)
        question.custom_text = answer.custom_text
    if unanswered:
        raise InvalidArgument(
            f"The question {quoted(next(iter(unanswered)))} has no answer. "
            "To skip it, send an empty one."
        )
    ask.answered = True


def check_answered_size(body: comms_pb2.Message, limits: Limits) -> None:
    most = limits.max_message_bytes + _ROOM_FOR_ANSWERS
    if (size := body.ByteSize()) > most:
        raise InvalidArgument(
            f"With its answers the message would have {size} bytes; the limit is {most}. "
            "Put the long text in a message of its own."
        )


def carry_asks_over(old: comms_pb2.Message, new: comms_pb2.Message) -> None:
    """Give each unchanged ask of an edit its id and answers back, and any other a new id.

    An answer therefore always belongs to the very words that its author read.
    """
    earlier: dict[bytes, list[comms_pb2.Ask]] = {}
    for ask in asks_in(old):
        earlier.setdefault(_wording(ask), []).append(ask)
    for alike in earlier.values():
        # If an edit drops one of two identical asks, it drops the open one.
        alike.sort(key=lambda ask: not ask.answered)
    for ask in asks_in(new):
        if alike := earlier.get(_wording(ask), []):
            ask.CopyFrom(alike.pop(0))
        else:
            ask.ask_id = new_id()
    for alike in earlier.values():
        if alike and alike[0].answered:
            raise FailedPrecondition(
                f"The ask {alike[0].ask_id} was answered, so it cannot be changed or removed. "
                "Send it back as it is, or post a new message."
            )


def _wording(ask: comms_pb2.Ask) -> bytes:
    bare = comms_pb2.Ask()
    bare.CopyFrom(ask)
    drop_answers(bare)
    return bare.SerializeToString(deterministic=True)


def _check_answer(question: comms_pb2.AskQuestion, answer: comms_pb2.AskQuestionAnswer) -> None:
    where = f"answer to {quoted(question.question_id)}"
    refuse_nul(answer.custom_text, where)
    offered = {option.id for option in question.options}
    for option_id in answer.chosen_option_ids:
        if option_id not in offered:
            raise InvalidArgument(
                f"The {where} has the option {quoted(option_id)} twice, or it was not offered. "
                "Choose among the ids of the question's options."
            )
        offered.remove(option_id)
    given = len(answer.chosen_option_ids) + bool(answer.custom_text.strip())
    if given > 1 and not question.allow_multiple:
        raise InvalidArgument(
            f"The {where} has {given} parts, but the question is a single choice. "
            "Give one option, or a text."
        )
