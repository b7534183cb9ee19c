"""What is left of a message, and of those that repeat a part of it, once it is redacted."""

from datetime import UTC, datetime

from compass.v1 import comms_pb2

_GONE = "[Redacted]"


def marker(redaction: comms_pb2.Redaction) -> comms_pb2.Message:
    """It has a text, which every client shows. That mentions nobody."""
    at = datetime.fromtimestamp(redaction.at_unix_ms // 1_000, UTC)
    text = f"[Redacted by {redaction.by_name} at {at:%Y-%m-%d %H:%M:%S} UTC]"
    return comms_pb2.Message(blocks=[comms_pb2.MessageBlock(text=text)], redaction=redaction)


def without_questions(answer: comms_pb2.Message) -> comms_pb2.Message:
    """An answer repeats its ask. Only what its own author typed stays, and that it was given."""
    body = comms_pb2.Message(blocks=answer.blocks)
    for block in body.blocks:
        for number, question in enumerate(block.ask_answer.ask.questions, 1):
            typed = question.custom_text or _GONE * bool(question.chosen_option_ids)
            question.Clear()
            question.question_id, question.question = str(number), _GONE
            question.custom_text = typed
    return body


def without_answer(asking: comms_pb2.Message, ask_id: str) -> comms_pb2.Message:
    """An ask repeats its answer."""
    body = comms_pb2.Message(blocks=asking.blocks, interrupted=asking.interrupted)
    for block in body.blocks:
        for question in block.ask.questions if block.ask.ask_id == ask_id else ():
            del question.chosen_option_ids[:]
            question.custom_text = _GONE
    return body
