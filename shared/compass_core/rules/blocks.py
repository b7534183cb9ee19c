"""What a message may hold, and the form in which it is stored."""

from collections.abc import Sequence

from compass.v1 import comms_pb2
from compass_core.errors import InvalidArgument
from compass_core.ids import new_id
from compass_core.rules.attachments import check_attachments
from compass_core.rules.names import quoted, refuse_nul
from compass_core.rules.search_words import indexed_text
from compass_core.settings import Limits

PREVIEW_CHARACTERS = 200


def checked_body(blocks: Sequence[comms_pb2.MessageBlock], limits: Limits) -> comms_pb2.Message:
    """A message that holds a copy of the blocks, without the parts that only the server writes."""
    if not blocks:
        raise InvalidArgument("The message has no blocks. Send at least one text or ask block.")
    if len(blocks) > limits.max_message_blocks:
        raise InvalidArgument(
            f"The message has {len(blocks)} blocks; the limit is {limits.max_message_blocks}. "
            "Split it into several messages."
        )
    body = comms_pb2.Message(blocks=blocks)
    body.DiscardUnknownFields()
    if (size := body.ByteSize()) > limits.max_message_bytes:
        raise InvalidArgument(
            f"The message has {size} bytes; the limit is {limits.max_message_bytes}. "
            "Split it into several messages, or send it as a file."
        )
    has_attachments = False
    for number, block in enumerate(body.blocks, 1):
        match block.WhichOneof("block"):
            case "text":
                refuse_nul(block.text, f"text of block {number}")
            case "ask":
                drop_answers(block.ask)
                _check_ask(block.ask, f"ask in block {number}")
            case "ask_answer":
                raise InvalidArgument(
                    f"Block {number} is an ask_answer, which only the server writes. Remove it."
                )
            case "data_json" | "file":
                has_attachments = True
            case _:
                raise InvalidArgument(f"Block {number} is unset. Give it a text or an ask.")
    if has_attachments:
        check_attachments(body)
    return body


def assign_ask_ids(body: comms_pb2.Message) -> None:
    for ask in asks_in(body):
        ask.ask_id = new_id()


def asks_in(body: comms_pb2.Message) -> list[comms_pb2.Ask]:
    return [block.ask for block in body.blocks[:] if block.HasField("ask")]


def searchable_text(body: comms_pb2.Message) -> str:
    return indexed_text(words_of(body))


def preview_of(body: comms_pb2.Message) -> str:
    text = " ".join(words_of(body).strip()[: 4 * PREVIEW_CHARACTERS].split())
    return text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"


def words_of(body: comms_pb2.Message) -> str:
    """The words of its text, questions, typed answers and the names of its files."""
    parts = []
    for block in body.blocks:
        parts.append(block.text)
        if block.HasField("text"):
            continue
        parts.append(block.file.name)
        for question in (*block.ask.questions, *block.ask_answer.ask.questions):
            parts += question.header, question.question, question.custom_text
    return "\n".join(parts)


def drop_answers(ask: comms_pb2.Ask) -> None:
    ask.ask_id, ask.answered = "", False
    for question in ask.questions:
        del question.chosen_option_ids[:]
        question.custom_text, question.timed_out = "", False


def _check_ask(ask: comms_pb2.Ask, where: str) -> None:
    if not ask.questions:
        raise InvalidArgument(f"The {where} has no questions. Add at least one.")
    _check_ids([question.question_id for question in ask.questions], "question", where)
    for question in ask.questions:
        options = question.options
        _check_ids([option.id for option in options], "option", where)
        refuse_nul(question.question_id + question.question + question.header, where)
        for option in options:
            refuse_nul(option.id + option.label + option.description + option.preview, where)
        if question.HasField("recommended") and not 0 <= question.recommended < len(options):
            raise InvalidArgument(
                f"The {where} has recommended={question.recommended} on a question with "
                f"{len(options)} options. Give an index from 0, or leave it unset."
            )


def _check_ids(ids: list[str], what: str, where: str) -> None:
    seen = set()
    for each in ids:
        if not each.strip():
            raise InvalidArgument(f"The {where} has an empty {what} id. Give each {what} an id.")
        if each in seen:
            raise InvalidArgument(
                f"The {where} repeats the {what} id {quoted(each)}. Give each {what} its own."
            )
        seen.add(each)
