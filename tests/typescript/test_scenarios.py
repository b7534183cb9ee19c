"""One set of scenarios, for both SDKs."""

import os
from types import SimpleNamespace

import pytest

from compass.v1 import oversight_pb2
from compass_client import SyncClient, text_of
from tests.delivery.helpers import query, routed
from tests.support.waiting import wait_until
from tests.typescript.conftest import NODE


@pytest.fixture
def scout(world):
    return world.agent("scout")


@pytest.fixture
def admin(world):
    with SyncClient(world.address, world.admin.key) as client:
        yield client


def replies(admin, message, count=1):
    def found():
        history = reversed(admin.list_messages(message.channel_id))
        texts = [text_of(each) for each in history if each.reply_to_message_id == message.id]
        return len(texts) >= count and texts

    return wait_until(found, timeout=30)


def until_acked(admin, *messages):
    def is_acked(message):
        receipts = admin.get_receipts(message.id).receipts
        return {each.state for each in receipts} == {oversight_pb2.RECEIPT_STATE_ACKED}

    wait_until(lambda: all(map(is_acked, messages)), timeout=30)


def test_data_and_files_come_back_whole(start, scout, admin):
    start(scout)
    data = {"id": 2**63 + 1, "__proto__": [-(2**53) - 1, 1.5, '"9007199254740993\\', None]}
    files = {"big": os.urandom(2 * 1024 * 1024 + 5), "one": bytes(1024 * 1024), "none": b""}

    result = admin.request("scout", "echo h\u00e9 \U0001f642", data=data, files=files)

    assert (result.text, result.data) == ("h\u00e9 \U0001f642", data)
    assert {each.name: each.read() for each in result.files} == files


def test_a_steer_comes_at_once_and_other_mail_as_one_batch_afterwards(start, world, scout, admin):
    rules = admin.post("@scout", "rules")
    admin.pin("@scout", rules)
    program = start(scout)
    until_acked(admin, rules)
    held = admin.post("@scout", "hold")
    assert program.said() == "holding False"
    later = [admin.post("@scout", text) for text in ("list", "more")]
    routed(world)

    steer = admin.post("@scout", "@scout now")

    assert replies(admin, held) == ["held until @scout now"]
    assert replies(admin, later[0]) == ["rules|list|more"]
    until_acked(admin, held, steer, *later)


def test_a_failure_brings_back_only_what_was_not_finished(start, world, scout, admin):
    first, second = admin.post("@scout", "nothing"), admin.post("@scout", "crash")
    routed(world)

    start(scout)

    assert (replies(admin, first), replies(admin, second)) == (["first, of 2"], ["first, of 1"])
    until_acked(admin, first, second)


def test_it_rejects_snoozes_reports_usage_and_makes_other_calls(start, scout, admin):
    start(scout)

    results = [admin.request("scout", each) for each in ("reject no good", "snooze", "spend Ship")]

    assert [(each.state, each.text) for each in results] == [
        ("failed", "no good"),
        ("answered", "awake"),
        ("answered", "Ship"),
    ]
    total = admin.get_usage().total
    assert (total.input_tokens, total.output_tokens, total.cost_usd) == (3, 4, 0.5)


def test_many_agents_on_one_stream_gather_from_each_other(start, world, scout, admin):
    workers = [world.agent(name) for name in ("w1", "w2", "away")]
    admin.create_channel("jobs", queue=True, members=["scout", "w1", "w2"])
    admin.update_members("jobs", subscribe=["w1", "w2"])
    program = start(scout, *workers[:2])

    result = admin.request(
        "scout", "gather 3", data={"w1": "echo a", "w2": "reject b", "away": "c"}
    )

    assert result.data == [
        ["answered", "a"],
        ["failed", "b"],
        ["expired", ""],
        ["answered", "1"],
        ["answered", "2"],
    ]
    assert admin.request("scout", "echo last").text == "last"
    assert program.lines.empty()


def test_what_expires_while_it_waits_for_a_turn_reaches_no_handler(start, world, scout, admin):
    workers = [world.agent(name) for name in ("w1", "w2")]
    admin.create_channel("jobs", queue=True, members=["w2"])
    admin.update_members("jobs", subscribe=["w2"])
    program = start(scout, *workers, turns=1)
    admin.post("@scout", "hold")
    program.said()

    expired = admin.gather({"w1": "hold", "#jobs": "hold"}, timeout=2)
    admin.post("@scout", "@scout go")

    results = admin.gather({"w1": "echo a", "#jobs": "echo b"}, timeout=20)
    assert [each.state for each in expired.values()] == ["expired"] * 2
    assert [each.text for each in results.values()] == ["a", "b"]
    assert program.lines.empty()


def test_a_reply_goes_to_a_dm_where_it_may_not_post(start, world, scout, admin):
    admin.create_channel("news")
    admin.set_channel_access("news", read=["scout"])
    start(scout)

    posted = admin.post("news", "echo privately")

    dm = SimpleNamespace(id=posted.id, channel_id=admin.open_dm("scout").id)
    assert replies(admin, dm) == ["privately"]


def test_a_long_turn_renews_its_lease(start, world, scout, admin):
    program = start(scout, lease=3)
    held = admin.post("@scout", "hold")
    program.said()

    renewed = "SELECT FROM turns WHERE expires_at > began_at + interval '5 s' AND failures = 0"
    wait_until(lambda: query(world, renewed), timeout=30)

    admin.post("@scout", "@scout go")
    until_acked(admin, held)
    assert program.lines.empty()


def test_a_cancelled_turn_stops_and_the_agent_goes_on(start, scout, admin):
    program = start(scout)
    held = admin.post("@scout", "hold")
    program.said()

    admin.cancel_turn("scout")

    assert program.said() == "cancelled"
    assert admin.request("scout", "echo next").text == "next"
    assert [each.message_id for each in admin.list_parked("scout")] == [held.id]


def test_a_turn_that_runs_too_long_fails(start, scout, admin):
    program = start(scout, most=1)

    admin.post("@scout", "hold")

    assert [program.said() for _ in range(3)] == ["holding False", "cancelled", "holding True"]


def test_the_mail_of_a_killed_agent_goes_to_the_next_run(start, scout, admin):
    program = start(scout)
    admin.post("@scout", "hold")
    program.said()

    program.process.kill()

    assert start(scout).said() == "holding True"


def test_one_that_is_displaced_or_refused_is_told_and_exits(start, scout):
    older = start(scout)

    start(scout)

    assert (older.said(), older.process.wait(30)) == ("Displaced", 0)
    wrong = SimpleNamespace(key="cmp_wrong", address=scout.address)
    assert start(wrong, first="Unauthenticated").process.wait(30) == 0


def test_a_turn_outlasts_its_api_node_and_no_mail_is_lost_or_repeated(start, own_fleet):
    node, other = own_fleet.start_all(), own_fleet.start_api()
    world = own_fleet.world()
    scout, echo = world.agent("scout"), world.agent("echo")
    program = start(scout, echo)
    with SyncClient(other.address, world.admin.key) as admin:
        held = admin.post("@scout", "hold")
        assert program.said() == "holding False"
        sent = []
        for _ in range(2):
            sent += [admin.post("@echo", f"echo {len(sent) + n}") for n in range(8)]
            node.kill()
            sent.append(admin.post("@echo", f"echo {len(sent)}"))
            node.start()
            replies(admin, sent[-1])
        steer = admin.post("@scout", "@scout back")

        until_acked(admin, held, steer, *sent)
        assert replies(admin, held) == ["held until @scout back"]
        assert [replies(admin, each) for each in sent] == [[str(n)] for n in range(len(sent))]
    assert program.lines.empty()
    assert not query(world, "SELECT FROM turns WHERE failures > 0")


def test_the_agent_of_the_manual_answers(project, launch, world, scout, admin):
    launch(NODE, project / "manual.js", COMPASS_URL=world.address, COMPASS_KEY=scout.key)

    assert admin.request("scout", "Map it").text == "On it: Map it"


def test_the_typescript_client_by_itself(project, launch, own_fleet, tmp_path):
    own_fleet.start_all(post_rate=20, post_burst=2)
    world = own_fleet.world()
    env = {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}

    program = launch(NODE, project / "client.js", tmp_path, **env)

    assert (program.said(), program.process.wait(30)) == ("all held", 0)
