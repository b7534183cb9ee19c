import click
import pytest

from compass_cli.common.message_ids import completed
from compass_core.ids import new_id
from tests.delivery.helpers import owed, routed


def test_receipts_explain_and_inbox_say_where_a_message_stands(team, compass):
    team.world.agent("outsider")
    message = compass("post", "build", "@dev @nobody \x1b[31mlook").split()[1]
    routed(team.world)
    team.qa.BeginTurn()

    assert compass("receipts", message).splitlines() == [
        "AGENT  KIND     STATE",
        "dev    steer    offline",
        "qa     deliver  kept until turn end",
        "Mentions that steered nobody: @nobody",
    ]
    assert len(compass.json("receipts", message)["receipts"]) == 2
    for agent, reason in {
        "@Dev": f"@{team.dev.ref} is offline",
        "qa": "has been busy for",
        "lead": "not subscribed",
        "outsider": "not a participant",
    }.items():
        assert reason in compass("explain", message, agent)
    assert "#build  [steer]\n  @dev @nobody \\x1b[31mlook\n" in compass("inbox", "dev")
    assert "@qa has been in a turn since" in compass("inbox", "qa")
    (delivery,) = compass.json("inbox", "dev")["deliveries"]
    assert (delivery["id"], delivery["steer"]) == (message, True)
    assert len(owed(team.dev)) == 1


def test_a_message_is_named_by_the_beginning_of_its_id_or_as_the_last_in_a_channel(team, compass):
    first, last = team.post("first").id, team.post("last").id

    assert compass.json("receipts", f" {first[:24].upper()}")["message_id"] == first
    assert compass.json("receipts", "#build")["message_id"] == last
    assert compass("explain", "build", "lead").startswith(f"@{team.lead.ref} ")


def test_every_command_that_takes_a_message_takes_its_id_or_its_beginning(team, compass):
    first, last = team.post("first").id, team.post("last").id

    compass("pin", "add", "build", first[:18])
    compass("pin", "add", "build", last[:18], "--replace", first[:23])
    compass("edit", last[:18], "changed")
    assert [each["text"] for each in compass.json("pin", "list", "build")] == ["changed"]
    compass("pin", "remove", "build", last[:18])
    assert compass.json("pin", "list", "build") == []

    asked = compass.json("ask", "build", "Which?", "--as", "dev")["message_id"]
    assert compass("answer", asked, "that").startswith(f"Answered @{team.dev.ref}")


def test_a_beginning_that_fits_two_ids_chooses_neither():
    known = [f"01234567-{n}000-7000-8000-000000000000" for n in (1, 2)]

    assert completed(["01234567-2", known[1].upper()], known, "compass paused") == known[1:]
    with pytest.raises(click.ClickException, match="2 ids begin with 01234567"):
        completed(["01234567"], known, "compass paused")


def test_a_paused_subtree_is_listed_with_its_posts_until_it_is_resumed(team, compass):
    assert compass("pause", "lead", "--subtree") == "Paused 3 agents in the subtree of @lead.\n"
    assert compass("pause", "dev") == "@dev was paused already.\n"
    held = team.dev.post(team.channel, "held")
    routed(team.world)

    agents, _, post = compass("paused").splitlines()

    assert agents == "Paused agents: @dev, @lead, @qa"
    assert post.startswith(held.id)
    assert post.endswith("author paused")
    assert compass("tree").splitlines()[1] == "├── @dev  [paused]"
    assert compass("roster").splitlines()[1].endswith("offline, paused")
    assert "@qa is paused" in compass("inbox", "qa")
    assert compass("resume", "@dev") == "Resumed @dev.\n"
    assert [each["name"] for each in compass.json("paused")["agents"]] == ["lead", "qa"]
    compass("resume", "lead", "--subtree")
    assert (compass("paused"), owed(team.qa)) == ("Nothing is paused.\n", ["held"])


def test_the_nearest_hop_budget_applies(team, compass):
    assert "the server's default" in compass("hop-budget", "dev")
    compass("hop-budget", "lead", "20")
    assert "is 5, set on @dev" in compass("hop-budget", "dev", "5")
    assert compass.json("hop-budget", "dev", "--clear") == {"hops": 20, "set_on": "lead"}


def test_all_that_is_parked_for_one_agent_is_discarded(team, compass):
    ids = [team.post(text).id for text in ("one", "two")]
    routed(team.world)
    team.dev.Reject(message_ids=ids, reason="not\nmine")
    team.qa.Reject(message_ids=ids[0:1])
    assert "two   rejected: not\\nmine\n" in compass("parked", "list", "dev")
    assert "It has 2 parked messages" in compass("inbox", "dev")

    assert compass("parked", "discard", "dev", "--all") == "Discarded 2 messages for @dev.\n"

    assert [each["agent_handle"] for each in compass.json("parked")] == ["qa"]


def test_mistakes_get_one_line_with_the_cure(team, compass):
    for arguments, cure in {
        ("receipts", new_id()): "Take its id from the history",
        ("receipts", "01234567-8"): "Take its id from the history",
        ("receipts", "019b"): "at least 8 characters",
        ("explain", "biuld", "dev"): "Did you mean '@lead/build'?",
        ("explain", "build", "dev"): "no messages in 'build' yet",
        ("explain", "dev", new_id()): "an agent's handle goes here",
        ("parked", "retry", new_id()): "an agent's handle goes here",
        ("resume", "01234567"): "No id begins with 01234567",
        ("parked", "discard", "dev", ""): "at least 8 characters",
        ("resume", new_id()): "List the paused posts",
        ("resume", "dev", new_id()): "or only message ids",
        ("hop-budget", "nobody"): "compass agent list",
        ("hop-budget", "dev", "3", "--clear"): "either HOPS or --clear",
        ("parked", "retry", "dev"): "or --all",
    }.items():
        status, output, error = compass.main(*arguments)
        assert (status > 0, output, error.count("\n")) == (True, "", 1), error
        assert cure in error
