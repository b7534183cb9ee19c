"""Data and files."""

import asyncio
import hashlib
import io
import os
import random
import tracemalloc

import pytest

from compass.v1 import comms_pb2
from compass_client import (
    AlreadyExists,
    Client,
    InvalidArgument,
    Listener,
    NotFound,
    ResourceExhausted,
    data_of,
    text_of,
)
from compass_core.settings import MIB
from tests.delivery.helpers import owed, query, routed
from tests.sdk.support import Script, soon
from tests.support.errors import refused
from tests.support.waiting import eventually

DATA = {"id": 2**63 - 1, "low": -(2**63), "who": "@everyone 你好 \0\ud800", "list": [1.5, None, {}]}


def stored(world):
    """How many files and chunks there are, and what counts against the quota."""
    return tuple(
        query(
            world,
            "SELECT (SELECT count(*) FROM files), (SELECT count(*) FROM file_chunks), "
            "(SELECT bytes FROM file_usage)",
        )[0]
    )


@pytest.mark.parametrize("data", [DATA, 0, False, "", [], "@scout"])
async def test_data_arrives_as_it_was_sent_and_steers_nobody(admin, runner, scout, data):
    script = Script()
    await runner.add(script, scout.key)

    posted = await admin.post("scout", "job", data=data)

    (delivery,) = (await script.turn()).deliveries
    assert (repr(delivery.data), repr(data_of(posted))) == (repr(data), repr(data))
    assert (delivery.text, delivery.is_steer, delivery.files) == ("job", False, [])


async def test_a_post_with_no_words_is_named_by_lines_that_mention_nobody(world, admin, scout):
    posted = await admin.post("scout", data=[1], files={"a\n@scout \uff20scout": b"xyz"})
    (file,) = admin.files_of(posted)
    lines = (
        f'[Data: 3 bytes of JSON]\n[File "a\\n\\u0040scout \\uff20scout": 3 bytes, id {file.id}]'
    )

    await admin.post("scout", text_of(posted))

    assert text_of(posted) == lines
    assert owed(scout) == ["", lines]
    worded = await admin.post("scout", "words", data=[1])
    assert text_of(worded, attachments=True) == "words\n\n[Data: 3 bytes of JSON]"


@pytest.mark.parametrize(
    "text", ["", "{", "NaN", "1e999", "1 2", "[" * 102 + "]" * 102, "[" * 99_999, "9" * 5_000]
)
def test_data_that_some_reader_could_not_parse_is_refused(world, scout, text):
    post = {"channel_id": scout.home_channel_id, "blocks": [{"data_json": text}]}

    with refused("INVALID_ARGUMENT", "The data is"):
        world.admin.PostMessage(**post)


async def test_what_is_no_json_value_or_no_file_posts_nothing(admin, scout, tmp_path):
    with pytest.raises(TypeError, match="set"):
        await admin.post("scout", data={1})
    with pytest.raises(InvalidArgument, match="JSON"):
        await admin.post("scout", data=float("nan"))
    for wrong in [b"bytes"], {"name": "text"}, io.StringIO("line"):
        with pytest.raises(TypeError, match="paths"):
            await admin.post("scout", files=wrong)
    with pytest.raises(FileNotFoundError):
        await admin.post("scout", files=tmp_path / "missing")
    with pytest.raises(InvalidArgument, match="no blocks"):
        await admin.post("scout")

    assert await admin.list_messages("scout") == []


@pytest.mark.parametrize("size", [0, 1, MIB, 2 * MIB + 7])
async def test_a_file_goes_there_and_back(admin, runner, scout, tmp_path, size):
    content = random.Random(size).randbytes(size)
    (tmp_path / "build.log").write_bytes(content)
    script = Script()
    await runner.add(script, scout.key)

    await admin.post("scout", "look", files=[tmp_path / "build.log"])

    turn = await script.turn()
    (file,) = turn.deliveries[0].files
    assert (file.name, file.size, await file.read()) == ("build.log", size, content)
    assert turn.deliveries[0].message.ByteSize() < 500
    answer = await turn.finish(turn.deliveries[0], files=[file])
    await admin.files_of(answer)[0].save(tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content
    assert sorted(os.listdir(tmp_path)) == ["back", "build.log"]


@pytest.mark.slow
async def test_a_file_of_the_largest_size_moves_in_fixed_memory(admin, scout, tmp_path):
    with (tmp_path / "big").open("wb") as big:
        for number in range(100):
            big.write(bytes([number]) * MIB)
    tracemalloc.start()
    try:
        posted = await admin.post("scout", files=str(tmp_path / "big"))
        await admin.files_of(posted)[0].save(tmp_path / "copy")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    def digest(name):
        with (tmp_path / name).open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").digest()

    assert digest("copy") == digest("big")
    assert peak < 16 * MIB


async def test_a_file_over_the_limit_is_refused_at_its_first_chunk(world, admin, scout, tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 100 * MIB + 1)

    with pytest.raises(InvalidArgument, match=f"the limit is {100 * MIB}"):
        await admin.post("scout", files=tmp_path / "huge")

    assert stored(world) == (0, 0, None)


async def test_saving_to_an_open_file_adds_to_it(admin, scout, tmp_path):
    (file,) = admin.files_of(await admin.post("scout", files={"log": b"second"}))
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"first ")
        await file.save(f"/dev/fd/{log.fileno()}")

    assert (tmp_path / "log").read_text() == "first second"


async def test_a_pipe_is_read_to_its_end(admin, scout, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = b"line\n" * MIB

    posted, _ = await asyncio.gather(
        admin.post("scout", files=pipe), asyncio.to_thread(pipe.write_bytes, content)
    )

    assert await admin.files_of(posted)[0].read() == content


async def test_each_agent_of_a_stream_reads_with_its_own_access(world, admin, runner, tmp_path):
    first, second = world.agent("first"), world.agent("second")
    channel = world.channel("team", subscribe=[first, second])
    scripts = Script(), Script()
    for script, agent in zip(scripts, (first, second), strict=True):
        await runner.add(script, agent.key)
    await admin.post(channel, "@agents look", files={"log": b"secret"})
    firsts, seconds = [(await each.turn()).deliveries[0].files[0] for each in scripts]
    (kept := tmp_path / "kept").write_text("mine")

    await admin.update_members(channel, remove=["first"])

    assert await seconds.read() == b"secret"
    with pytest.raises(NotFound, match="File not found"):
        await firsts.save(kept)
    assert (os.listdir(tmp_path), kept.read_text()) == (["kept"], "mine")


async def test_a_listener_a_fetch_and_a_pin_have_files_too(admin, scout):
    await admin.pin("scout", await admin.post("scout", files={"log": b"text"}))
    routed(scout.world)

    fetched = await admin.with_key(scout.key).fetch(pins=True)
    async with Listener(admin) as listener:
        await listener.add(scout.key)
        (heard,) = (await soon(anext(listener))).deliveries
        for delivery in heard, *fetched.deliveries, *fetched.pins:
            assert await delivery.files[0].read() == b"text"
    assert len(fetched.deliveries) == len(fetched.pins) == 1


def test_an_upload_is_its_authors_until_it_is_posted_and_is_then_fixed(world, scout):
    person, home = world.admin, scout.home_channel_id
    file_id = person.WriteFile(data=b"a" * MIB).file_id
    person.WriteFile(file_id=file_id, offset=0, data=b"b" * MIB)
    person.WriteFile(file_id=file_id, offset=MIB, data=b"c")

    def blocks(size=MIB + 1):
        return [{"file": {"id": file_id, "name": "../x", "size": size}}]

    with refused("INVALID_ARGUMENT"):
        person.WriteFile(file_id=file_id, offset=2 * MIB, data=b"d")
    with refused("INVALID_ARGUMENT"):
        person.WriteFile(file_id=file_id, offset=MIB + 1, data=b"d")
    with refused("NOT_FOUND"):
        person.ReadFile(file_id=file_id)
    with refused("NOT_FOUND"):
        scout.WriteFile(file_id=file_id)
    with refused("NOT_FOUND"):
        scout.PostMessage(channel_id=home, blocks=blocks())
    with refused("NOT_FOUND"):
        person.PostMessage(channel_id=home, blocks=blocks(size=MIB))
    with refused("INVALID_ARGUMENT"):
        person.PostMessage(channel_id=home, blocks=blocks() * 2)
    person.PostMessage(channel_id=home, blocks=blocks())
    with refused("NOT_FOUND"):
        person.PostMessage(channel_id=home, blocks=blocks())
    with refused("NOT_FOUND"):
        person.WriteFile(file_id=file_id)

    assert len(person.ListMessages(channel_id=home).messages) == 1
    assert scout.ReadFile(file_id=file_id, offset=MIB - 2).data == b"aa"
    assert scout.ReadFile(file_id=file_id, offset=MIB).data == b"c"
    assert stored(world) == (1, 2, MIB + 1)


async def test_a_repeat_that_uploads_anew_returns_the_first_post(admin, scout):
    first = await admin.post("scout", files={"log": b"text"}, client_request_id="job")

    assert await admin.post("scout", files={"log": b"text"}, client_request_id="job") == first
    with pytest.raises(AlreadyExists):
        await admin.post("scout", files={"log": b"longer"}, client_request_id="job")


async def test_an_edit_keeps_data_and_files_and_cannot_change_them(admin, scout):
    posted = await admin.post("scout", "draft", data=[1], files={"quarterly.csv": b"1"})

    edited = await admin.update_message(posted, "final")

    assert (text_of(edited), edited.blocks[1:]) == ("final", posted.blocks[1:])
    assert await admin.update_message(posted, edited.blocks) == edited
    with pytest.raises(InvalidArgument, match="cannot change"):
        await admin.update_message(posted, comms_pb2.MessageBlock(data_json="[2]"))
    assert await admin.search("quarterly") == [edited]


async def test_the_quota_holds_and_abandoned_uploads_give_it_back(world, admin, scout):
    posted = await admin.post("scout", files={"kept": b"abc"})
    world.admin.WriteFile(data=b"abandoned")
    full = world.fleet.settings.max_workspace_file_bytes
    query(world, "UPDATE file_usage SET bytes = :bytes", bytes=full - 1)
    fresh = world.admin.WriteFile().file_id

    with pytest.raises(ResourceExhausted, match="quota"):
        await admin.post("scout", files={"more": b"12"})
    with refused("RESOURCE_EXHAUSTED"):
        world.admin.WriteFile(file_id=fresh, data=b"12")
    query(world, "UPDATE files SET written_at = now() - interval '61 min' WHERE size > 0")

    await eventually(lambda: stored(world) == (2, 1, full - 1 - len(b"abandoned")))
    await admin.post("scout", files={"more": b"12"})
    assert await admin.files_of(posted)[0].read() == b"abc"


async def test_a_stranger_and_another_workspace_cannot_read_a_file(fleet, world, admin, scout):
    (file,) = admin.files_of(await admin.post("scout", files={"log": b"secret"}))

    for outsider in world.user(), fleet.world().admin:
        async with Client(world.address, outsider.key) as client:
            with pytest.raises(NotFound, match="File not found"):
                await client.get_file(file.id)
    assert await admin.get_file(file.id) == file
