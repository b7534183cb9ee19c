"""`compass apply` and `export`."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import yaml

from compass_cli.commands.teams.reading import read_team
from compass_client import SyncClient
from tests.cli.test_documented_examples import DOCS, first_example
from tests.delivery.helpers import query
from tests.support.waiting import wait_until

LEAST = """\
agents:
  lead:
    reports:
      scout: {}
      builder: {}
channels:
  team: {anchor: lead, tree: true, subscribers: [scout, builder]}
"""
WHOLE = first_example("direct/teams.md", "yaml")


@pytest.fixture
def exported(compass):
    return lambda **how: yaml.safe_load(compass("export", **how))


@pytest.fixture
def refused(compass, write, exported):
    def refused(text, *options):
        before = exported()
        result = compass.invoke("apply", write(text), *options)
        assert (result.exit_code, result.stdout, exported()) == (1, "", before)
        return result.stderr

    return refused


def test_the_least_file_makes_a_team_that_gets_mail_and_then_changes_nothing(world, compass, write):
    file = write(LEAST)
    changes = [
        "+ agent lead at the root",
        "+ agent scout under lead",
        "+ agent builder under lead",
        "+ tree channel team on lead",
        "+ channel team: subscriber scout",
        "+ channel team: subscriber builder",
    ]

    assert compass("apply", file, "--dry-run").splitlines() == [
        *changes,
        "Would make 6 changes. Nothing was changed.",
    ]
    assert compass.json("agent", "list") == []
    assert compass("apply", file).splitlines() == [*changes, "Made 6 changes."]
    head = world.admin.WaitForEvents().since_seq
    assert compass("apply", file, "--prune") == "No changes. The workspace matches the file.\n"
    assert world.admin.WaitForEvents().since_seq == head

    compass("post", "team", "Hello")
    with SyncClient(world.address, compass("key", "create", "scout").strip()) as scout:
        assert [each.text for each in scout.fetch(wait=20).deliveries] == ["Hello"]


def test_the_file_of_the_manual_makes_all_that_it_says(world, compass, apply):
    apply(WHOLE)

    with SyncClient(world.address, world.admin.key) as admin:
        agents = {each.handle: each for each in admin.list_accounts()}
        assert agents["lead"].agent.role == "Plans the work"
        assert agents["qa"].agent.parent_agent_id == agents["lead"].id
        rates = {(x.rate.amount, x.rate.period_seconds) for x in admin.list_limits("qa")}
        assert rates == {(20, 86_400), (2_000_000, 86_400)}
        assert admin.get_channel("jobs").queue
        access = admin.get_channel_access("plans")
        assert (access.private, [x.agent_account_id for x in access.rules]) == (
            True,
            [agents["qa"].id],
        )
        (schedule,) = admin.list_scheduled()
        assert (schedule.cron, schedule.time_zone) == ("0 9 * * MON-FRI", "Europe/Berlin")
    assert apply(WHOLE, "--prune") == []


def test_an_export_fits_the_schema_changes_nothing_and_makes_the_same_elsewhere(
    world, compass, apply, exported
):
    apply(WHOLE)
    for name in "no", "007", "null", "1e3":
        compass("agent", "create", name, "--role", "a: b\n\x1b[31m\u202e \u4e2d #c")
        compass("channel", "create", "stand up", "--anchor", name, "--member", name)
    compass("limit", "no", "--cost", "0.00001/36h")
    schema = json.loads((DOCS / "reference/team.schema.json").read_text())

    text = compass("export")

    assert "\x1b" not in text
    assert "\u202e" not in text
    for each in text, WHOLE, LEAST:
        jsonschema.validate(yaml.safe_load(each), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"agents": {"a": {"report": {}}}}, schema)
    assert apply(text, "--prune", name="exported.yaml") == []
    world.admin.CreateWorkspace(slug=f"{world.slug}-2")
    compass.env["COMPASS_WORKSPACE"] = f"{world.slug}-2"
    apply(text)
    assert compass("export") == text


def test_it_changes_what_differs(apply, exported):
    apply("""
        agents: {a: {role: x, limits: {posts: 5/min}, reports: {b: {reports: [c]}}}}
        channels: {ch: {anchor: a, members: [c], access: {private: true, deny: [b]}}}
        schedules: {s: {to: ch, cron: "@daily", text: one}}
    """)
    changed = """
        agents: {c: {reports: {b: {reports: {a: {role: y, limits: {posts: 6/h}}}}}}}
        channels: {ch: {name: new, anchor: b, members: [c], access: {private: false, read: [b]}}}
        schedules: {s: {to: "@a", cron: "@daily", text: two}}
    """

    assert apply(changed) == [
        "~ agent c: now at the root",
        "~ agent b: now under c",
        "~ agent a: now under b",
        "~ agent a: role 'y', was 'x'",
        "~ agent a: limit of 6 posts per hour, was 5 posts per minute",
        "~ channel new: was named ch",
        "~ channel new: now on b",
        "~ channel new: no longer private",
        "~ channel new: read only for b",
        "~ schedule s: @daily (UTC) to @a, 'two'",
    ]
    assert apply(changed, "--prune") == []
    assert [each["text"] for each in exported()["schedules"].values()] == ["two"]


def test_only_prune_removes_and_only_what_that_file_made(compass, apply, write, exported):
    compass("agent", "create", "mine")
    compass("limit", "mine", "--turns", "9/day")
    compass("channel", "create", "old", "--member", "mine")
    apply("agents: [other]", name="elsewhere/team.yaml")
    before = exported()
    apply("""
        agents: {mine: {role: r, limits: {turns: 9/day, posts: 1/min}}, other, new, kept}
        channels:
          old: {subscribers: [mine, kept], owner: kept, mandatory: true, access: {deny: [other]}}
          made: {anchor: new}
        schedules: {s: {to: "@new", cron: "@daily", text: hi}}
    """)
    whole = exported()

    assert "agent new is no longer in the file" in compass("apply", write("agents: [kept]"))
    assert apply("agents: [kept]", "--prune", "--dry-run")
    assert exported() == whole
    assert apply("agents: [kept]", "--prune") == [
        "- agent mine: role 'r'",
        "- agent mine: limit of 1 post per minute",
        "- channel old: deny other",
        "- channel old: mandatory",
        "- channel old: owner kept",
        "- channel old: subscriber mine",
        "- channel old: subscriber kept",
        "- channel old: member kept",
        "- schedule s",
        "- channel made",
        "- agent new",
    ]
    assert exported() == before | {"agents": before["agents"] | {"kept": {}}}


def test_an_export_over_a_file_that_was_applied_changes_nothing(world, compass, apply, exported):
    apply("channels: {team: {name: crew}}")
    compass("channel", "create", "team")
    other = world.user()
    other.CreateChannel(name="crew", member_handles=[world.admin.handle])
    for text in "abc":
        compass("schedule", "add", "team", "--cron", "@daily", text)
    assert apply(compass("export"), "--prune") == []

    compass("schedule", "remove", world.admin.ListScheduledPosts().scheduled[0].message.id)

    assert apply(compass("export"), "--prune") == []
    assert exported()["channels"] == {"team": {"name": "crew"}, "team-2": {"name": "team"}}
    assert apply(compass("export").replace("text: c", "text: d"))
    assert sorted(each["text"] for each in exported()["schedules"].values()) == ["b", "d"]


def test_it_takes_neither_anothers_channel_nor_another_teams_schedule(
    world, apply, refused, exported
):
    world.user().CreateChannel(name="theirs", member_handles=[world.admin.handle])
    text = "{channels: {c: }, schedules: {s: {to: c, cron: '@daily', text: one}}}"
    apply(text)
    apply(text, name="copy.yaml")

    apply(text.replace("one", '"\\ud83d\\ude00"'), name="copy.yaml")

    assert [each["text"] for each in exported()["schedules"].values()] == ["one", "\U0001f600"]
    assert "already a channel named 'theirs'" in refused("channels: {theirs: }")


def test_channels_swap_names_and_one_of_another_kind_is_new(compass, apply, refused):
    apply("channels: {a: {name: red}, b: {name: blue}}")
    compass("post", "red", "of a")

    apply("channels: {a: {name: blue}, b: {name: red}}")
    assert "of a" in compass("history", "blue")
    apply("channels: {blue: , a: {name: old}, b: {name: red}}")
    assert "of a" in compass("history", "old")

    assert "exists with `queue: false`" in refused("channels: {b: {name: red, queue: true}}")
    assert apply("channels: {b: {name: jobs, queue: true}}") == ["+ queue jobs at the root"]


def test_a_subscription_that_rests_is_pruned_too(apply, exported):
    apply(LEAST)
    without = LEAST.replace("scout, builder]", "scout]")
    apply(without.replace("      builder", "  builder"), "--prune")

    apply(without)

    assert exported()["channels"]["team"]["subscribers"] == ["scout"]


def test_a_namesake_that_was_made_by_hand_is_not_pruned(compass, apply):
    apply("agents: [a]")
    compass("retire", "a")
    compass("agent", "create", "a")

    assert apply("agents: [a]") == apply("agents: {}", "--prune") == []


def test_a_channel_that_was_pruned_comes_back_with_its_history(compass, apply):
    apply("channels: {news: }")
    compass("post", "news", "Kept")
    apply("agents: {}", "--prune")

    assert apply("channels: {news: }") == ["+ channel news, out of the archive"]
    assert "Kept" in compass("history", "news")


def test_a_team_that_gains_a_name_is_known_anywhere(compass, apply):
    apply("agents: [a, b, c]")
    apply("{name: crew, agents: [a, b, c]}")

    assert apply("{name: crew, agents: [a, b]}", "--prune", name="moved.yaml") == ["- agent c"]
    assert "- agent b" in compass("apply", "-", "--prune", stdin="{name: crew, agents: [a]}")
    assert "`name:`" in compass.invoke("apply", "-", "--prune", stdin="agents: {}").stderr


def test_what_is_still_named_is_not_pruned(apply, refused):
    apply(LEAST)

    error = refused(LEAST.replace("      builder: {}\n", ""), "--prune")

    assert "line 6: This names builder, which the file no longer has" in error


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("  team: {}", "line 8: The key 'team' is repeated from line 7"),
        ("  Team: {}", "line 8: The channel 'Team' is repeated from line 7"),
        ("  x:\n    subscriber: [a]", "line 9: The key 'subscriber' is unknown here. Did you mean"),
        ("chanels: {}", "line 8: The key 'chanels' is unknown here. Did you mean 'channels'?"),
        ("  x: {queue: maybe}", "line 8: 'queue' takes true or false"),
        ("  x: {tree: true}", "line 8: A tree channel hangs on an agent. Add `anchor`"),
        (
            "  x:\n    members:\n    - lead\n    - scuot",
            "line 11: No agent or person was found for 'scuot'",
        ),
        (
            "  x:\n    anchor: scout\n    tree: on\n    subscribers: lead",
            "line 11: Not found among",
        ),
        (
            "  x: {subscribers: [lead], access: {deny: [lead]}}",
            "line 8: This channel's access list",
        ),
        ("  lead: {}", "line 8: There is already a channel named 'lead'"),
        ("\tx: {}", "Indent with spaces"),
        ("  x: {anchor: @lead}", "line 8: This is not YAML"),
        ("schedules:\n  s: {to: team, cron: 61 * * * *, text: a}", "line 9: The cron expression"),
        ("schedules:\n  s: {to: x, cron: '@daily', text: a}", "line 9: There is no channel 'x'"),
        (
            "schedules:\n  s:\n    to: #team\n    cron: a\n    text: a",
            "line 10: The key 'to' is missing",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line_and_changes_nothing(refused, more, said):
    assert said in refused(f"{LEAST}{more}\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name:\N{NO-BREAK SPACE}a\nagents: {}", "no-break space"),
        ("agents:\n  a:\n    limits: {cost: none}", "line 3: For no limit, take this out"),
        ("schedules:\n  s:\n    to: a\n    text: a\n    cron: daily", "line 5: The cron"),
        ("# nothing", "line 1: The file is empty"),
        ("agents:\n  a:\n    reports: [A]", "line 3: The agent 'a' is repeated from line 2"),
        ("agents:\n  a:\n  my agent:", "line 3: 'my agent' is not a valid handle"),
        ("agents:\n  a:\n    limits:\n      cost: lots", "line 4: 'lots' is not a rate"),
        ("agents:\n  a:\n    limits:\n      posts: 1.5/min", "line 4: The limit on posts is 1.5"),
        ("agents:\n- a: {role: x}", "line 1: 'agents' takes names"),
        (b"agents:\n  a: {role: caf\xe9}", "line 2: This is not plain text"),
        ("agents: &a {a: {reports: *a}}", "an alias holds itself"),
        (f"agents: [{', '.join(f'a{n}' for n in range(5_001))}]", "the limits are 5,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_so_is_a_mistake_among_the_agents(refused, text, said):
    assert said in refused(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them_are_read_alike(encoding):
    typed = """\
agents:
  no: &usual {role: 1.10}
  007:
    <<: *usual
    reports: Null, "@X"
channels:
  "#2024": {subscribers: [no, 007, null], queue: Yes, anchor: ~}
""".replace('Null, "@X"', "[Null, '@X']")

    _, team = read_team(typed.replace("\n", "\r\n").encode(encoding))

    assert [(each.handle, each.role, each.line) for each in team.agents] == [
        ("no", "1.10", 2),
        ("007", "1.10", 3),
        ("null", "", 5),
        ("x", "", 5),
    ]
    (channel,) = team.channels
    assert (channel.name, channel.queue, channel.HasField("anchor")) == ("2024", True, False)
    assert [each.name for each in channel.subscribers] == ["no", "007", "null"]


@pytest.mark.slow
def test_a_run_that_is_cut_off_is_completed_by_the_next(world, compass, write, apply, exported):
    compass("channel", "create", "held")
    text = f"{LEAST}  held: {{members: [lead]}}\n"
    waiting = (
        "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
    )
    with world.fleet.database.transaction(world.id) as conn:
        conn.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        conn.exec_driver_sql("SELECT FROM channels WHERE name = 'held' FOR UPDATE")
        run = compass.spawn("apply", write(text))
        wait_until(lambda: conn.exec_driver_sql(waiting).all(), timeout=30)
        run.kill()
        run.wait()

    apply(text)

    assert exported()["channels"]["held"] == {"members": ["lead"]}
    assert "- agent scout" in apply("agents: [lead]", "--prune")


def test_two_runs_at_once_make_everything_once(world):
    _, team = read_team(WHOLE.encode())

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: world.admin.ApplyTeam(name="t", team=team), range(3)))

    assert sorted(bool(each.changes) for each in runs) == [False, False, True]
    assert len(query(world, "SELECT FROM scheduled_posts")) == 1


def test_a_member_applies_their_own_and_an_agent_none(world, compass, apply, write, exported):
    member = world.user()
    apply(LEAST)
    admins = exported()

    result = compass.invoke("apply", write(LEAST), key=member.key)
    assert "compass grant" in result.stderr
    assert len(apply("agents: {}", "--prune", key=member.key)) == 4

    assert exported() == admins
    agent_key = compass("key", "create", "lead").strip()
    assert "for people" in compass.invoke("apply", write(LEAST), key=agent_key).stderr


def any_team(chance):
    names = chance.sample("abcde", chance.randint(1, 5))
    agents, parents = {}, {}
    for index, name in enumerate(names):
        agents[name] = chance.choice(
            [{}, {"role": "r"}, {"limits": {"posts": f"{index + 1}/hour"}}]
        )
        parents[name] = chance.choice([None, *names[:index]])
        if parents[name]:
            agents[parents[name]].setdefault("reports", {})[name] = agents[name]
    channels = {}
    for key in chance.sample("xyz", chance.randint(0, 3)):
        parts = {
            name: chance.choice(["subscribers", "members", "deny", "read", ""]) for name in names
        }
        listed = {part: sorted(x for x in names if parts[x] == part) for part in parts.values()}
        access = {part: listed.pop(part) for part in ("deny", "read") if part in listed}
        listed.pop("", None)
        channels[key] = listed | chance.choice([{}, {"anchor": names[-1]}, {"mandatory": True}])
        if access := access | chance.choice([{}, {"private": True}]):
            channels[key]["access"] = access
    file = {"agents": {name: agents[name] for name in names if not parents[name]}}
    return file | ({"channels": channels} if channels else {})


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 7, 17])
def test_whatever_came_before_a_pruned_workspace_exports_as_its_file(apply, exported, seed):
    chance = random.Random(seed)

    for _ in range(12):
        text = yaml.dump(team := any_team(chance))
        apply(text, "--prune")

        assert exported() == team
        assert apply(text, "--prune") == []
