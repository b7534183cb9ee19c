"""Putting a question, and answering one."""

from pydantic import Field

from compass_client import InvalidArgument, ask, asks_of, question
from compass_web.tools.messages import PostingInChannel, post, posted
from compass_web.tools.results import Result
from compass_web.tools.session import Session
from compass_web.tools.tool import Arguments, Name, tool


class AskQuestion(PostingInChannel):
    question: Name
    options: list[Name] = Field([], description="The choices. Free text is always allowed.")
    recommended: str = Field("", description="The option that you would choose.")
    allow_multiple: bool = False
    human_only: bool = Field(False, description="Only a person may answer: use it for approvals.")


async def ask_question(session: Session, given: AskQuestion) -> Result:
    """Post a question that one participant of the channel answers. It returns at once; the
    answer arrives through wait_for_messages, with this `askId` as its `answersAsk`."""
    asked = question(
        given.question,
        given.options,
        multiple=given.allow_multiple,
        recommended=given.recommended.strip() or None,
    )
    message = await post(session, given, ask(asked, human_approval=given.human_only))
    return posted(message) | {"askId": asks_of(message)[0].ask_id}


class AnswerQuestion(Arguments):
    message_id: Name = Field(description="The message that has `openAsks`.")
    answers: list[str | list[str]] = Field(
        description="One for each question, in order: an option's label or number, free text, "
        'a list of options where several are allowed, or "" to skip.'
    )
    ask_id: str = Field("", description="Needed only if the message has several open asks.")


async def answer_question(session: Session, given: AnswerQuestion) -> Result:
    """Answer an ask, which can be done only once. The asker is told at once."""
    message = await session.client.get_message(given.message_id)
    asks = [each for each in asks_of(message) if given.ask_id.strip() in ("", each.ask_id)]
    # If all are answered, the API says so.
    candidates = [each for each in asks if not each.answered] or asks[:1]
    if len(candidates) != 1:
        raise InvalidArgument(
            f"{len(candidates)} open asks of that message fit. Give a message that has "
            "`openAsks`, and as `askId` one of their ids."
        )
    await session.client.answer(candidates[0], *given.answers)
    return {"askId": candidates[0].ask_id, "answered": True}


TOOLS = [tool(ask_question), tool(answer_question)]
