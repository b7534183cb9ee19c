"""The unary calls."""

import pytest

from compass_client import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    text_of,
)
from tests.sdk.support import texts


async def test_a_channel_goes_by_any_of_its_names(admin, scout):
    channel = await admin.create_channel("#plans", anchor="@Scout")

    for reference in (channel, channel.id, "plans", " #plans ", "@scout/plans"):
        assert (await admin.get_channel(reference)).id == channel.id


async def test_each_status_has_its_own_error(admin, scout):
    for error, call in (
        (InvalidArgument, admin.create_agent("not a handle")),
        (AlreadyExists, admin.create_agent("scout")),
        (NotFound, admin.post("nowhere", "hi")),
        (NotFound, admin.list_messages("scout", topic="none")),
        (FailedPrecondition, admin.move_agent("scout", parent="scout")),
        (PermissionDenied, admin.with_key(scout.key).create_user("someone")),
        (Unauthenticated, admin.with_key("cmp_wrong").whoami()),
        (Unauthenticated, admin.with_key("").whoami()),
    ):
        with pytest.raises(error):
            await call


async def test_lists_fetch_every_page(admin):
    names = {f"channel-{number}" for number in range(105)}
    for name in names:
        await admin.create_channel(name)

    assert sorted(each.name for each in await admin.list_channels()) == sorted(names)


async def test_history_pages_past_the_limit_of_one_call(admin, scout):
    for number in range(210):
        await admin.post(scout.home_channel_id, str(number))

    latest = await admin.list_messages("scout", limit=205)
    rest = await admin.list_messages("scout", before=latest[-1].id)

    assert [text_of(each) for each in latest + rest] == [str(n) for n in reversed(range(210))]
    assert len(latest) == 205


async def test_a_page_of_history_may_exceed_four_mebibytes(admin, scout):
    for _ in range(20):
        await admin.post(scout.home_channel_id, "x" * 250_000)

    assert len(await admin.list_messages("scout")) == 20


async def test_an_agent_can_poll_and_take_turns_by_hand(admin, scout):
    client = admin.with_key(scout.key)
    first = await admin.post("scout", "first")
    assert texts((await client.fetch(wait=10)).deliveries) == ["first"]

    turn_id = await client.begin_turn([first.id])
    assert await client.begin_turn(turn_id=turn_id) == turn_id
    steer = await admin.post("scout", "@scout now")
    assert [each.is_steer for each in (await client.fetch(wait=10)).deliveries] == [True]
    await client.ack(steer.id)
    await client.end_turn(turn_id, ack=[first.id])

    assert not (await client.fetch()).deliveries


async def test_closing_a_copy_leaves_the_connection_open(admin, scout):
    async with admin.with_key(scout.key) as copy:
        assert (await copy.whoami()).account.handle == "scout"

    assert (await admin.whoami()).account.HasField("user")
