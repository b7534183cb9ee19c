"""Reading history forwards."""

import pytest

from compass_client import InvalidArgument, text_of


async def test_history_goes_on_after_a_message_in_a_channel_or_a_topic(admin, scout, monkeypatch):
    monkeypatch.setattr("compass_client._calls.messages._MESSAGES_PER_PAGE", 2)
    home = scout.home_channel_id
    posts = [
        await admin.post(home, str(n), topic=["even", "odd"][n % 2], create_topic=True)
        for n in range(8)
    ]

    async def after(number, **options):
        found = await admin.list_messages(home, after=posts[number].id, **options)
        return "".join(map(text_of, found))

    assert await after(1, limit=5) == "65432"
    assert await after(1, topic="odd") == "753"
    assert await after(7) == ""
    with pytest.raises(InvalidArgument, match="Give one"):
        await after(1, before=posts[5].id)
    with pytest.raises(InvalidArgument, match="after_message_id is not a message of this channel"):
        await admin.list_messages(await admin.open_dm("scout"), after=posts[0].id)
