"""Asks, DMs, pins, topics, groups, search, the roster and events."""

import json
from datetime import datetime, timedelta

import pytest

from tests.delivery.helpers import routed


@pytest.fixture
def scout(world):
    return world.agent("scout")


def test_an_ask_is_answered_by_arguments(compass, scout):
    asked = ("ask", "scout", "Where?", "-o", "EU", "-o", "US", "--multiple", "--as", "scout")
    ask_id = compass(*asked).strip()
    assert f"[open ask {ask_id}]\n  Where? (choose any)\n  1) EU\n  2) US\n" in compass("asks")

    compass("answer", ask_id, "eu, 2")

    assert compass.json("asks") == []
    assert "Answer: EU, US" in compass("listen", "-n", "1", key=scout.key)
    assert "compass asks" in compass.invoke("answer", ask_id, "1").stderr


def test_the_only_open_ask_is_answered_at_a_prompt(compass, scout):
    compass("ask", "scout", "Ship\x1b[2J?", "-o", "Yes", key=scout.key)
    assert compass.invoke("answer", stdin="\nn\n").exit_code == 1

    assert "\x1b" not in compass("answer", stdin="Yes, but later\n")

    assert compass.json("history", "scout")[-1]["text"].endswith("Answer: Yes, but later")


def test_a_mistyped_number_leaves_the_ask_open_and_an_answer_says_what_it_recorded(compass, scout):
    compass("ask", "scout", "Ship?", "-o", "Yes", "-o", "No", key=scout.key)

    assert "not among the 2 options" in compass.invoke("answer", "3").stderr

    assert compass("answer", "no").endswith(": No\n")


def test_an_agent_finishes_a_message_once_in_its_topic(compass, scout):
    job = compass.json("post", "scout", "job", "--topic", "work")["id"]
    routed(scout.world)
    finish = ("--reply-to", job[:23], "--finish", "--as", "scout")

    first = compass("post", "scout", "done", *finish)
    second = compass("post", "scout", "done again", *finish)

    _, answer = compass.json("history", "scout")
    assert (answer["text"], answer["reply_to_message_id"]) == ("done", job)
    assert first == f"Posted {answer['id']} to #scout > work.\n"
    assert f"finished already, by {answer['id']}" in second
    assert not scout.fetch().deliveries
    assert "needs --reply-to" in compass.invoke("post", "scout", "x", "--finish").stderr


def test_data_and_a_file_are_posted_shown_and_got(compass, scout, tmp_path):
    (sent := tmp_path / "build\x1b.log").write_bytes(content := b"\xff\0 @scout\n")

    compass("post", "scout", "--data", '{"n": 9007199254740993}', "--file", str(sent))

    (message,) = compass.json("history", "scout")
    (file,) = message["files"]
    assert (message["data"], file["name"]) == ({"n": 9007199254740993}, sent.name)
    assert f'[File "build\\u001b.log": 10 bytes, id {file["id"]}]' in compass("history", "scout")
    compass("file", "get", file["id"], str(got := tmp_path / "got"), "--as", "scout")
    assert got.read_bytes() == compass.invoke("file", "get", file["id"]).stdout_bytes == content
    assert "not JSON" in compass.invoke("post", "scout", "--data", "{n: 1}").stderr
    assert "does not exist" in compass.invoke("post", "scout", "--file", "missing").stderr
    assert "No such file" in compass.invoke("file", "get", file["id"], "no/folder").stderr
    assert "directory" in compass.invoke("file", "get", file["id"], "folder/").stderr


def test_posts_reminders_and_schedules_wait_are_listed_and_are_removed(compass, scout):
    def due(text):
        (found,) = (each for each in compass.json("schedule", "list") if each["text"] == text)
        return datetime.fromtimestamp(found["at_unix_ms"] // 1000)

    assert "Scheduled" in compass("post", "@scout", "delayed", "--delay", "2h", "--expires", "5m")
    compass("post", "@scout", "dated", "--at", "2031-01-31", "--expires", "2031-02-01")
    compass("remind", "tea", "--at", "6:30 am", "--as", "scout")
    compass("schedule", "add", "@scout", "--cron", "0 8 * * *", "--tz", "Europe/Berlin", "-daily-!")
    compass("remind", "stretch", "--cron", "@hourly", "--tz", "Asia/Tokyo")

    assert timedelta(minutes=119) < due("delayed") - datetime.now() <= timedelta(hours=2)
    assert (due("dated"), f"{due('tea'):%H:%M}") == (datetime(2031, 1, 31), "06:30")
    assert "0 8 * * * Europe/Berlin" in compass("schedule", "list")
    assert "@hourly Asia/Tokyo" in compass("schedule", "list")
    compass("schedule", "remove", *(each["id"] for each in compass.json("schedule", "list")))
    assert compass("schedule", "list") == "Nothing is scheduled.\n"
    for wrong, cause in (
        (("post", "@scout", "x", "--at", "2001-01-01"), "not in the future"),
        (("post", "@scout", "x", "--at", "2031-02-02", "--expires", "2031-02-01"), "before it"),
        (("post", "@scout", "x", "--at", "9:00", "--delay", "1"), "Choose one"),
        (("remind", "x"), "Say when"),
        (("remind", "x", "--delay", "1", "--cron", "@daily"), "Say when"),
        (("remind", "x", "--at", "9:00", "--tz", "Asia/Tokyo"), "--tz goes with --cron"),
        (("remind", "x", "--at", "24:00"), "not a time like 9:00"),
        (("schedule", "add", "@scout", "x", "--cron", "8 am"), "five fields"),
        (("schedule", "add", "@scout", "x", "--cron", "@daily", "--tz", "Mars"), "no time zone"),
    ):
        assert cause in compass.invoke(*wrong).stderr


def test_a_streaming_post_is_finished_as_its_hint_says(compass, scout):
    hint = compass.invoke("post", "scout", "draft", "--streaming", "--as", "scout").stderr

    compass(*hint.split("`")[1].split()[1:])

    (message,) = compass.json("history", "scout")
    assert (message["text"], message["streaming"]) == ("draft", False)


def test_dms_and_coordination_channels_stay_out_of_the_way(compass, world, scout):
    world.agent("aide", parent=scout)
    compass("dm", "@Scout", "psst")

    assert [each["text"] for each in compass.json("dm", world.admin.handle, "--as", "scout")] == [
        "psst"
    ]
    assert [each["full_name"] for each in compass.json("channel", "list")] == ["#aide", "#scout"]
    kinds = {line.split()[1] for line in compass("channel", "list", "--all").splitlines()[1:]}
    assert kinds == {"home", "dm", "coordination"}
    assert compass("tree") == "@scout\n└── @aide\n"
    compass("channel", "add", compass.json("dm")[0]["id"], "aide", "--convert-to", "trio")
    assert "psst" in compass("history", "trio")


def test_the_id_in_history_edits_and_pins_a_message(compass, scout):
    compass("post", "scout", "draft", "--streaming")
    message_id = compass("history", "scout").split()[2]

    compass("edit", message_id, "house rules", "--final")
    compass("pin", "add", "scout", message_id)

    assert [each["text"] for each in compass.json("pin", "list", "scout")] == ["house rules"]
    assert "[pinned]\n  house rules" in compass("listen", "--pins", "-n", "1", key=scout.key)
    compass("pin", "remove", "scout", message_id)
    assert compass.json("pin", "list", "scout") == []


def test_search_names_the_topic_after_a_merge(compass, scout):
    compass("post", "scout", "parsers are slow", "--topic", "old")
    compass("post", "scout", "the parser is fast", "--topic", "new")
    compass("topic", "rename", "scout", "old", "new")
    compass("topic", "archive", "scout", "new")

    found = compass.json("search", "parser", "-fast")

    assert [(each["text"], each["topic_name"]) for each in found] == [("parsers are slow", "new")]
    assert not {"old", "new"} & {each["name"] for each in compass.json("topic", "list", "scout")}


def test_a_tree_channel_moves_to_a_shared_group(compass, scout):
    compass("group", "create", "org", "--shared")
    compass("channel", "create", "news", "--group", "org")
    compass("channel", "create", "team", "--anchor", "scout", "--tree")

    compass("channel", "convert", "team", "--shared-group", "org")

    names = [each["full_name"] for each in compass.json("channel", "list")]
    assert names == ["#scout", "org/news", "org/team"]
    assert compass("group", "list").splitlines()[1].split()[:2] == ["org", "shared"]


def test_the_roster_shows_presence_and_notes(compass, scout):
    compass("note", "reading", "logs", "--as", "scout")
    scout.BeginTurn()

    assert compass("roster").splitlines()[1].split() == ["scout", "working", "reading", "logs"]
    assert compass("agent", "pane", "scout") == compass("agent", "pane", "@Scout")


def test_watch_follows_and_resumes(compass, scout):
    child = compass.spawn("watch", "--json", "-n", "1")
    ready = json.loads(child.stdout.readline())

    compass("post", "scout", "hello")
    compass("group", "create", "org")

    assert (ready["kind"], child.wait()) == ("ready", 0)
    assert json.loads(child.stdout.read())["kind"] != "resync_required"
    replay = compass("watch", "--after", ready["position"], "-n", "2")
    assert "in #scout\n  hello\n" in replay
    assert "missed" in compass("watch", "--after", "1:1", "-n", "1")
