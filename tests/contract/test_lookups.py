"""Finding a message, the open asks or a home channel without reading history."""

from tests.support.errors import refused


def ask(author, channel_id, **fields):
    block = {"ask": {"questions": [{"question_id": "q", "question": "Go?"}], **fields}}
    return author.PostMessage(channel_id=channel_id, blocks=[block, block]).message


def open_asks(reader, **request):
    ids, token = [], ""
    while True:
        page = reader.ListAsks(page_size=1, page_token=token, **request)
        ids += [message.id for message in page.messages]
        if not (token := page.next_page_token):
            return ids


def test_the_open_asks_are_those_that_the_caller_may_answer(world):
    admin, scout, other = world.admin, world.agent("scout"), world.agent("other")
    settled, plain = (ask(admin, scout.home_channel_id) for _ in range(2))
    for_people = ask(scout, scout.home_channel_id, human_approval=True)
    elsewhere = ask(other, other.home_channel_id)
    for block in *settled.blocks, plain.blocks[0]:
        scout.RespondToAsk(ask_id=block.ask.ask_id, answers=[{"question_id": "q"}])

    assert open_asks(admin) == [plain.id, for_people.id, elsewhere.id]
    assert open_asks(admin, channel_id=other.home_channel_id) == [elsewhere.id]
    assert open_asks(scout) == [plain.id]


def test_only_participants_get_a_message_or_a_home_channel_by_its_agent(world):
    scout, other = world.agent("scout"), world.agent("other")
    message = scout.post(scout.home_channel_id, "hello")

    assert world.admin.GetMessage(message_id=message.id).message == message
    for typed in "@Scout", f"@{scout.ref}":
        assert world.admin.GetChannel(name=typed).channel.id == scout.home_channel_id
    with refused("NOT_FOUND"):
        other.GetMessage(message_id=message.id)
    with refused("NOT_FOUND"):
        other.GetChannel(name="@scout")
