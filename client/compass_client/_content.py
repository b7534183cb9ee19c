"""Building and reading what a message holds: text, asks, answers and data."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from compass.names import fold
from compass.v1 import comms_pb2
from compass_client._arguments import one_or_many, strings
from compass_client._errors import InvalidArgument

Block = str | comms_pb2.MessageBlock
Content = Block | Iterable[Block]
# An option's label or id, free text, or several of these. None skips the question.
Answer = str | Iterable[str] | None

_NOT_CONTENT = (
    "Content is a string, a block from ask(), or a list of these, not {found}. "
    "Send data as `data=`."
)
_SIGNS_ESCAPED = str.maketrans({"@": "\\u0040", "\uff20": "\\uff20"})


def question(
    text: str,
    options: Iterable[str] = (),
    *,
    multiple: bool = False,
    recommended: str | None = None,
    header: str = "",
) -> comms_pb2.AskQuestion:
    """A question for `ask`. Its options get the ids "1", "2" and so on."""
    labels = strings(options)
    if recommended is not None and recommended not in labels:
        raise InvalidArgument(f"{recommended!r} is recommended, but is not an option. Add it.")
    return comms_pb2.AskQuestion(
        question=text,
        header=header,
        options=[comms_pb2.AskOption(id=str(n), label=label) for n, label in enumerate(labels, 1)],
        allow_multiple=multiple,
        recommended=None if recommended is None else labels.index(recommended),
    )


def ask(
    *questions: str | comms_pb2.AskQuestion, human_approval: bool = False
) -> comms_pb2.MessageBlock:
    """A block to post. Questions without an id get "1", "2" and so on."""
    for given in questions:
        if not isinstance(given, str | comms_pb2.AskQuestion):
            raise TypeError(
                f"Each argument of ask() is a string or a question(), not {type(given).__name__}."
            )
    built = comms_pb2.Ask(
        questions=[question(each) if isinstance(each, str) else each for each in questions],
        human_approval=human_approval,
    )
    for number, each in enumerate(built.questions, 1):
        each.question_id = each.question_id or str(number)
    return comms_pb2.MessageBlock(ask=built)


def asks_of(message: comms_pb2.Message) -> list[comms_pb2.Ask]:
    """The asks that a message puts, open or answered."""
    return [block.ask for block in message.blocks if block.HasField("ask")]


def answers_of(message: comms_pb2.Message) -> dict[str, list[str]]:
    """For each answered question, by its text: the labels chosen, then any free text."""
    asks = (
        block.ask_answer.ask if block.HasField("ask_answer") else block.ask
        for block in message.blocks
    )
    return {each.question: _given(each) for ask in asks if ask.answered for each in ask.questions}


def data_of(message: comms_pb2.Message) -> Any:
    """A new copy of a message's data, or None."""
    return next((json.loads(each.data_json) for each in message.blocks if each.data_json), None)


def data_blocks(data: object) -> list[comms_pb2.MessageBlock]:
    if data is None:
        return []
    try:
        text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"The data cannot be written as JSON: {error}.") from None
    # Half of a surrogate pair has no UTF-8, and this is its escape in JSON too.
    return [comms_pb2.MessageBlock(data_json=text.encode(errors="backslashreplace").decode())]


def text_of(message: comms_pb2.Message, *, attachments: bool = False) -> str:
    """A message's text, and its questions with their options or answers, as paragraphs.

    With `attachments`, or if it has no words, a line names its data and each of its files.
    """
    blocks = message.blocks
    if len(blocks) == 1 and (text := blocks[0].text):
        return text
    paragraphs = []
    for block in blocks:
        if block.HasField("text"):
            paragraphs.append(block.text)
        for each in block.ask.questions:
            paragraphs.append(_answered(each) if block.ask.answered else _offered(each))
        paragraphs += map(_answered, block.ask_answer.ask.questions)
    lines = "\n".join(filter(None, map(_attachment_line, blocks)))
    if lines and (attachments or not any(map(str.strip, paragraphs))):
        paragraphs = [*filter(str.strip, paragraphs), lines]
    return "\n\n".join(paragraphs)


def _attachment_line(block: comms_pb2.MessageBlock) -> str:
    """Empty for any other block. It mentions nobody, even if a handler posts it."""
    if block.data_json:
        return f"[Data: {len(block.data_json.encode()):,} bytes of JSON]"
    if not block.HasField("file"):
        return ""
    file = block.file
    name = json.dumps(file.name, ensure_ascii=not file.name.isprintable()).translate(_SIGNS_ESCAPED)
    return f"[File {name}: {file.size:,} byte{'s' * (file.size != 1)}, id {file.id}]"


def blocks_of(content: Content) -> list[comms_pb2.MessageBlock]:
    # Its paragraphs would come in any order.
    if isinstance(content, set | frozenset):
        raise TypeError(_NOT_CONTENT.format(found="set"))
    parts: list[Block] = one_or_many(content, (str, comms_pb2.MessageBlock), _NOT_CONTENT)
    try:
        return [comms_pb2.MessageBlock(text=x) if isinstance(x, str) else x for x in parts]
    except UnicodeEncodeError as error:
        raise InvalidArgument(
            f"The text is not valid UTF-8 at index {error.start}. Convert it first."
        ) from None


def answers_to(ask: comms_pb2.Ask, answers: Sequence[Answer]) -> list[comms_pb2.AskQuestionAnswer]:
    if len(answers) != len(ask.questions):
        raise InvalidArgument(
            f"The ask has {len(ask.questions)} question(s), and got {len(answers)} answer(s). "
            "Give one for each, in order; an empty one skips its question."
        )
    return list(map(_answer_to, ask.questions, answers))


def _answer_to(asked: comms_pb2.AskQuestion, answer: Answer) -> comms_pb2.AskQuestionAnswer:
    # Later entries win: a label before an id, and an exact spelling before a loose one.
    options = {fold(each.id): each.id for each in asked.options}
    options |= {fold(each.label): each.id for each in asked.options}
    exact = {each.id: each.id for each in asked.options}
    exact |= {each.label: each.id for each in asked.options}
    chosen, typed = {}, []
    for part in filter(None, map(str.strip, strings(() if answer is None else answer))):
        if option_id := exact.get(part) or options.get(fold(part)):
            chosen[option_id] = True
        else:
            typed.append(part)
    return comms_pb2.AskQuestionAnswer(
        question_id=asked.question_id, chosen_option_ids=chosen, custom_text="\n".join(typed)
    )


def _given(asked: comms_pb2.AskQuestion) -> list[str]:
    labels = {each.id: each.label or each.id for each in asked.options}
    chosen = [labels.get(option_id, option_id) for option_id in asked.chosen_option_ids]
    return [*chosen, asked.custom_text] if asked.custom_text else chosen


def _answered(asked: comms_pb2.AskQuestion) -> str:
    return f"{asked.question}\nAnswer: {', '.join(_given(asked)) or '(skipped)'}"


def _offered(asked: comms_pb2.AskQuestion) -> str:
    lines = [asked.question + (" (choose any)" if asked.allow_multiple else "")]
    for index, option in enumerate(asked.options):
        line = f"{option.id}) {option.label}"
        if option.description:
            line += f": {option.description}"
        if asked.HasField("recommended") and asked.recommended == index:
            line += " (recommended)"
        lines.append(line)
    return "\n".join(lines)
