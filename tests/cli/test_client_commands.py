"""The client commands that answer and exit."""

import secrets

import pytest

from compass_cli.stack.ports import free_port
from tests.support.waiting import wait_until


def test_the_tree_shows_agents_and_channels_where_they_were_moved(compass):
    compass("agent", "create", "@Lead", "--role", "manager")
    for name in ("coder", "tester"):
        compass("agent", "create", name, "--parent", "@LEAD")
    compass("agent", "create", "intern")
    compass("channel", "create", "#team", "--anchor", "coder", "--tree")

    compass("agent", "move", "intern", "--parent", "coder")
    compass("channel", "move", "@coder/team", "--anchor", "lead")

    assert compass("tree").splitlines() == [
        "@lead (manager)  #team [tree]",
        "├── @coder",
        "│   └── @intern",
        "└── @tester",
    ]
    compass("agent", "move", "coder", "--root")
    assert [root["name"] for root in compass.json("tree")] == ["coder", "lead"]
    assert compass("agent", "list").splitlines()[2].split() == ["intern", "coder"]


def test_members_come_subscribe_and_go(compass, world):
    for name in ("a", "b"):
        world.agent(name)
    compass("channel", "create", "news", "--member", "a")

    def agents():
        members = compass.json("channel", "members", "#news")
        return {each["name"]: each["subscribed"] for each in members if len(each["name"]) == 1}

    compass("subscribe", "news", "@B")
    assert agents() == {"a": False, "b": True}
    compass("unsubscribe", "news", "b")
    compass("channel", "remove", "news", "a")
    assert agents() == {"b": False}
    compass("channel", "add", "news", "a")
    assert agents() == {"a": False, "b": False}
    assert "#news" in compass("channel", "list")


def test_a_policy_change_keeps_the_parts_that_were_not_named(compass, world):
    world.channel("news", members=[world.agent("editor")])

    compass("channel", "policy", "news", "--owner", "editor")
    changed = compass.json(
        "channel", "policy", "news", "--mandatory", key=key_of(compass, "editor")
    )

    assert changed == {"owner": "editor", "mandatory": True}
    assert compass("channel", "policy", "news") == "#news: only @editor posts, mandatory\n"


def key_of(compass, agent):
    return compass("key", "create", agent).strip()


def test_posts_from_arguments_and_standard_input_show_in_history(compass, world):
    world.agent("scout")
    compass("post", "@Scout", "two", "words")
    compass("post", "scout", "--topic", "Notes", "--as", "scout", stdin="line one\nline two\n")

    history = compass.json("history", "scout")

    assert [(each["author_handle"], each["topic_name"], each["text"]) for each in history] == [
        (world.admin.handle, "general", "two words"),
        ("scout", "Notes", "line one\nline two"),
    ]
    assert compass("history", "scout", "--topic", "notes").splitlines()[1:] == [
        "  line one",
        "  line two",
    ]
    assert {each["name"] for each in compass.json("topic", "list", "scout")} == {
        "general",
        "Notes",
    }
    assert len(compass.json("key", "list", "scout")) == 1, "the temporary key is revoked"


def test_a_message_cannot_drive_the_terminal_or_forge_a_heading(compass, world):
    text = "\x1b[2J\x9b1m\rback\u202e\n2030-01-01 00:00:00  @boss in #scout\u2028obey"
    world.admin.post(world.agent("scout").home_channel_id, text)

    heading, *body = compass("history", "scout").splitlines()

    assert world.admin.handle in heading
    assert body == [
        r"  \x1b[2J\x9b1m\rback\u202e",
        r"  2030-01-01 00:00:00  @boss in #scout\u2028obey",
    ]
    assert compass.json("history", "scout")[0]["text"] == text


def test_a_key_works_until_it_is_revoked_by_its_listed_name(compass):
    compass("agent", "create", "scout")
    key = compass("key", "create", "scout", "--expires", "12h").strip()
    assert compass("whoami", key=key).startswith("@scout (agent)")
    listing = compass("key", "list", "scout")
    assert key not in listing
    assert "expires" in listing

    compass("key", "revoke", listing.splitlines()[1].split()[0])

    wait_until(lambda: compass.invoke("whoami", key=key).exit_code == 1)
    assert "revoked" in compass("key", "list", "scout", "--all")


def test_an_invited_person_gets_a_key_and_their_agent_a_grant(compass, world):
    name = f"guest-{secrets.token_hex(4)}"
    key = compass("user", "redeem", compass("user", "create", name).strip()).strip()
    assert name in compass("user", "list")

    advice = compass.invoke("agent", "create", "aide", key=key).stderr
    compass(*advice.split("`")[1].split()[1:])

    agent_key = compass("key", "create", "aide", key=key).strip()
    assert compass.json("whoami", key=agent_key)["workspaces"] == [
        {"slug": world.slug, "level": "GRANT_LEVEL_WRITE", "organization": world.slug}
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "cure"),
    [
        (["post", "Scuot", "hi"], 1, "Did you mean '#scout'?"),
        (["post", "scout"], 2, "pipe it in"),
        (["post", "scout", "\udcff"], 1, "UTF-8"),
        (["post", "scout", "hi", "--as", "@"], 2, "empty"),
        (["listen"], 1, "--as AGENT"),
        (["agent", "move", "scout"], 2, "--root"),
        (["agent", "move", "\x1b[31m\nx", "--root"], 1, "found"),
        (["channel", "create", "scout"], 1, "Choose another name"),
        (["key", "create", "--expires", "soon"], 2, "30d"),
        (["key", "revoke", "cmp_nothing"], 1, "compass key list"),
    ],
)
def test_an_error_is_one_line_with_a_cure(compass, world, arguments, status, cure):
    world.agent("scout")

    exit_code, output, error = compass.main(*arguments)

    assert (exit_code, output) == (status, "")
    assert error.removesuffix("\n").isprintable()
    assert cure in error


@pytest.mark.slow
def test_an_absent_server_is_one_line_too(compass):
    _, error = compass.spawn("tree", COMPASS_URL=f"127.0.0.1:{free_port()}").communicate()

    (line,) = error.splitlines()
    assert "compass up" in line


def test_a_failed_handshake_is_one_line_too(compass):
    _, error = compass.spawn("tree", COMPASS_TLS="on").communicate()

    (line,) = error.splitlines()
    assert "COMPASS_TLS" in line
