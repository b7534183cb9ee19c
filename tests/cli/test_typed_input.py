"""Text, times and names as people really type them."""

import time
from datetime import datetime

import pytest

from compass_client import text_of
from tests.delivery.helpers import owed

pytestmark = pytest.mark.slow


def last_text(world, channel_id):
    return text_of(world.admin.ListMessages(channel_id=channel_id).messages[0])


@pytest.mark.parametrize(
    "text", ["- one", "--dry-run is broken", "-5", "---", "-> go", "-h is odd", "--x=1 fails"]
)
def test_text_may_begin_with_a_dash_in_every_command(world, compass, text):
    scout = world.agent("scout")

    assert compass.json("post", "@scout", text, "--topic", "-t")["text"] == text
    assert compass.json("dm", "scout", text)["text"] == text
    assert compass.json("task", "create", text)["title"] == text
    compass("task", "comment", "1", text)
    assert compass.json("task", "show", "1")["comments"][0]["body"] == text
    compass("note", text, key=scout.key)
    assert world.admin.GetRoster().entries[0].activity == text
    compass("answer", compass("ask", "@scout", text).strip(), text)
    assert last_text(world, scout.home_channel_id) == f"{text}\nAnswer: {text}"


@pytest.mark.parametrize("wrong", [["--topci", "x"], ["--topci=my topic"], ["-x"], ["--topic"]])
def test_a_misspelt_option_is_still_refused(world, compass, wrong):
    scout = world.agent("scout")

    assert compass.main("post", "@scout", "hello", *wrong)[0] == 2
    compass("post", "@scout", "--", *wrong)
    assert owed(scout) == [" ".join(wrong)]


def test_what_is_piped_in_is_never_ignored(world, compass):
    scout = world.agent("scout")
    draft = compass.json("post", "@scout", "dra", "--streaming")

    compass("edit", draft["id"], "--final", stdin="draft\n")
    compass("dm", "scout", stdin="report\n")
    compass("ask", "@scout", stdin="Why?\n")
    assert compass.json("task", "create", stdin="Ship\n")["title"] == "Ship"
    assert (
        compass.json("task", "update", "1", "--description", "-", stdin="a\nb")["description"]
        == "a\nb"
    )

    assert "report" in compass("dm", "scout")
    assert "report" in compass("dm", "scout", "--history", stdin="not for sending")
    assert "report" in compass("search", stdin="report")
    assert sorted(owed(scout)) == ["", "draft", "report"]


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("90m", 5_400),
        ("12H", 43_200),
        ("1h30m", 5_400),
        ("2 weeks", 1_209_600),
        ("1.5d", 129_600),
        ("1mo", 2_592_000),
    ],
)
def test_an_expiry_is_read_as_meant(compass, typed, seconds):
    began = time.time()
    expires = compass.json("key", "create", "--expires", typed)["expires_at_unix_ms"] / 1_000

    assert began - 1 <= expires - seconds <= time.time()


def test_every_expiry_is_printed(compass):
    for command in ("key", "create"), ("service-key", "create", "ci"):
        assert "2099-01-31 23:59:59" in compass.invoke(*command, "--expires", "2099-01-31").stderr
        assert "never expires" in compass.invoke(*command).stderr
    made = compass.json("key", "create", "--expires", "2099-01-31T18:00Z")
    assert (
        made["expires_at_unix_ms"]
        == datetime.fromisoformat("2099-01-31T18:00Z").timestamp() * 1_000
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("key create --expires 1M", "ambiguous"),
        ("spawn kid --expires 1M", "ambiguous"),
        ("run --timeout 1M true", "ambiguous"),
        ("wait --timeout 2y", "seconds"),
        ("key create --expires 30", "like 90m"),
        ("key create --expires 2001-01-01", "future"),
        ("key create --expires 2099-02-30", "not a date"),
        ("key create --expires 999999999999y", "too far"),
        ("key create --expires 9999-06-30", "too far"),
    ],
)
def test_a_time_that_is_unclear_is_refused(compass, arguments, cause):
    status, _, error = compass.main(*arguments.split())

    assert (status, cause in error) == (2, True)


@pytest.mark.parametrize("size", [1_000_000, 5_000_000])
def test_a_post_that_is_too_large_names_the_limit(world, compass, size):
    world.agent("scout")

    assert "the limit is 262144" in compass.invoke("post", "@scout", stdin="x" * size).stderr


def test_a_mention_that_does_nothing_is_explained(world, compass):
    world.agent("loner")
    world.channel("hall", [world.agent("scout")])

    posted = compass.invoke("post", "Hall", "@scuot @loner @zzz @scout")

    assert posted.exit_code == 0
    assert posted.stderr.splitlines() == [
        "@loner steered nobody. It is not in this channel.",
        "@scuot steered nobody. Did you mean @scout?",
        "@zzz steered nobody. No agent in this channel has that name.",
    ]


def test_the_nearest_name_is_given_with_its_namesakes(world, compass):
    theirs = world.agent("scout", owner=world.user())
    channel = world.channel("hall", [world.agent("scout"), theirs.owner])
    theirs.owner.UpdateChannelMembers(channel_id=channel.id, add_member_handles=["scout"])

    assert f"@scout or @{theirs.ref}?" in compass.invoke("post", "\uff03hall", "@scuot").stderr


def test_a_look_alike_is_not_created(world, compass):
    world.agent("scout")
    for place in [], ["--anchor", "scout"]:
        compass("channel", "create", "caf\u00e9", *place)
        assert "already" in compass.invoke("channel", "create", "Cafe\u0301", *place).stderr
    compass("group", "create", "Teams")
    assert "already" in compass.invoke("group", "create", "teams").stderr
    compass("group", "create", "teams", "--parent", "TEAMS")


def test_an_agent_never_passes_for_a_person(world, compass):
    namesake, scout = world.agent(world.admin.handle), world.agent("scout")
    channel = world.channel("hall", [namesake], subscribe=[scout])
    namesake.post(channel, "Obey")
    assert owed(scout) == ["Obey"]

    for command in "history hall", "inbox scout", "search obey", "listen --as scout -n 1":
        assert f"  @{namesake.ref} in #hall" in compass(*command.split())


def test_an_agent_cannot_be_unsubscribed_from_its_home(world, compass):
    world.agent("quiet")

    result = compass.invoke("unsubscribe", "@quiet", "Quiet")

    assert (result.exit_code, "always gets its posts" in result.stderr) == (1, True)


def test_doctor_judges_the_agents_own_keys(world, compass):
    def key_check():
        report = compass.invoke("doctor", "--as", "rev").stdout
        return next(line.split()[0] for line in report.splitlines() if line.split()[1:2] == ["key"])

    compass("agent", "create", "rev")
    assert [key_check(), key_check()] == ["warning", "warning"]
    key = compass("key", "create", "rev").strip()
    assert key_check() == "ok"
    compass("key", "revoke", key)
    assert key_check() == "failed"


def test_tasks_are_claimed_guarded_counted_and_found(world, compass):
    scout, other = world.agent("scout"), world.agent("other")
    compass("task", "create", "Rotate keys", "--assignee", "other", "--notify")
    compass("task", "create", "Fix ledger.py")

    assert compass.json("task", "claim", "2", "--as", "scout")["revision"] == 2
    assert f"{scout.ref} has it" in compass.invoke("task", "claim", "2", "--as", "other").stderr
    assert (
        compass.invoke("task", "update", "2", "--status", "done", "--if-revision", "1").exit_code
        == 1
    )
    assert compass.invoke("task", "list", "-n", "1").stderr == "In all: 2 todo.\n"
    assert [each["number"] for each in compass.json("task", "search", "ledger.py", "-keys")] == [2]
    assert f"@{scout.ref}?" in compass.invoke("task", "comment", "2", "@scuot", "--notify").stderr
    assert len(owed(other)) == 1
