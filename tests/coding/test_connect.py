"""`compass connect`, on settings files as people keep them."""

import asyncio
import json
import stat
import tomllib
from pathlib import Path

import pytest
from mcp import Client as McpClient
from mcp import StdioServerParameters

pytestmark = pytest.mark.slow

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo 'compass hook"}]}
SETTINGS = {"model": "café", "hooks": {"Stop": [THEIR_HOOK], "Other": []}, "env": {}}
CLAUDE, CODEX = ".claude/settings.json", ".codex/config.toml"


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def working_keys(compass):
    return len(compass.json("key", "list", "coder"))


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_it_is_idempotent_keeps_the_key_out_and_undoes(compass, coder, project, home, saved, name):
    assert "+" in compass("connect", name, "--as", "coder", "--dry-run")
    assert (files(project), files(home), working_keys(compass)) == ({}, {}, 1)

    compass("connect", name, "--as", "@Coder")
    first, key = files(project), saved().key
    compass("connect", name, "--as", "coder")
    compass("connect", name)
    assert "-" in compass("connect", name, "--undo", "--dry-run")

    assert (files(project), saved().key, working_keys(compass)) == (first, key, 2)
    assert len(first) == 2
    assert not any(key.encode() in content for content in first.values())
    assert {stat.S_IMODE(path.stat().st_mode) for path in files(home)} == {0o600}

    compass("connect", name, "--undo")
    assert (list(project.iterdir()), files(home), working_keys(compass)) == ([], {}, 1)
    assert "was not connected" in compass("connect", name, "--undo")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SETTINGS),
        json.dumps(SETTINGS, indent="\t", ensure_ascii=False),
        "\ufeff" + json.dumps(SETTINGS, indent=4).replace("\n", "\r\n"),
        '{"hooks": null, "half": "\\ud83d"}',
        "{}",
        " \n",
        "",
    ],
)
def test_json_keeps_what_it_had_and_is_restored(compass, coder, text):
    write(CLAUDE, text)
    before = json.loads(text.lstrip("\ufeff").strip() or "{}")

    compass("connect", "claude-code", "--as", "coder")

    written = Path(CLAUDE).read_bytes()
    after = json.loads(written)
    assert after["hooks"]["Stop"][:-1] == (before.get("hooks") or {}).get("Stop", [])
    assert after | {"hooks": 0} == before | {"hooks": 0}
    assert all((mark in text) == (mark.encode() in written) for mark in ("\r\n", "\t", "\ufeff"))
    compass("connect", "claude-code", "--undo")
    assert Path(CLAUDE).read_bytes() == text.encode()


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "o"  # mine too',
        '# mine\r\n[mcp_servers.docs]\r\ncommand = "d"\r\n\r\n# mine too\r\n[tui]\r\nx = 1\r\n',
        '\ufeff# mine\nmcp_servers = { docs = { command = "d" } }  # mine too\n',
        '# mine\nmcp_servers.docs.command = "d"\nmodel = "o"  # mine too\n',
        "[mcp_servers.a]\nx = 1 # mine\n[tui]\ny = 2\n[mcp_servers.b]\nx = 3 # mine too\n",
        "# mine\n# mine too\n[mcp_servers]\n",
    ],
)
def test_toml_keeps_its_comments_and_later_edits(compass, coder, text):
    write(CODEX, text)
    before = tomllib.loads(text.lstrip("\ufeff"))

    compass("connect", "codex", "--as", "coder")

    written = Path(CODEX).read_text("utf-8-sig")
    after = tomllib.loads(written)
    assert after["mcp_servers"].pop("compass")["args"][:2] == ["connect", "mcp"]
    assert after == {"mcp_servers": {}} | before
    write(CODEX, "# mine, later\n" + written)
    compass("connect", "codex", "--undo")
    undone = Path(CODEX).read_text()
    assert undone.count("# mine") == 3
    assert {"mcp_servers": {}} | tomllib.loads(undone) == after


def test_undo_keeps_what_was_added_since(compass, coder):
    compass("connect", "claude-code", "--as", "coder")
    settings = json.loads(Path(CLAUDE).read_text())
    settings["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    write(CLAUDE, json.dumps(settings))

    compass("connect", "claude-code", "--undo")

    kept = {"hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}}
    assert json.loads(Path(CLAUDE).read_text()) == kept


def test_a_linked_file_stays_linked_and_keeps_its_mode(compass, coder, tmp_path):
    target = tmp_path / "shared.json"
    target.write_text("{}")
    target.chmod(0o640)
    Path(".mcp.json").symlink_to(target)

    compass("connect", "claude-code", "--as", "coder")

    assert "compass" in json.loads(target.read_text())["mcpServers"]
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".mcp.json", '{\n  // mine\n  "a": 1\n}', "line 2, column 3"),
        (".mcp.json", '{"mcpServers": {"compass": {"url": "x"}}}', "server of its own"),
        (CLAUDE, '{"a": 1,}', "trailing commas"),
        (CLAUDE, '{"a": 1, "a": 2}', "'a' twice"),
        (CLAUDE, "[]", "one JSON object"),
        (CLAUDE, '{"hooks": {"Stop": {}}}', "`Stop` must be a list"),
        (CLAUDE, "{}".encode("utf-16"), "not UTF-8"),
        (CODEX, "model = o\n", "line 1"),
    ],
)
def test_a_file_that_cannot_be_merged_changes_nothing(
    compass, coder, project, name, content, cause
):
    write(name, content)
    before = files(project)
    harness = "codex" if name == CODEX else "claude-code"

    status, _, error = compass.main("connect", harness, "--as", "coder")

    assert (status, len(error.splitlines())) == (1, 1)
    assert name in error
    assert cause in error
    assert (files(project), working_keys(compass)) == (before, 1)


def test_only_an_agents_key_is_saved_and_only_outside(compass, coder, project, home, saved):
    assert "--as AGENT" in compass.main("connect", "codex")[2]
    assert "nobody" in compass.main("connect", "codex", "--as", "nobody")[2]
    assert "committed" in compass.main("connect", "codex", "--as=coder", f"--folder={home}")[2]
    assert files(project) == files(home) == {}

    compass("connect", "codex", key=coder.key)
    compass("connect", "codex", "--as", "coder", key=coder.key)
    assert saved().key == coder.key
    compass("connect", "codex", "--undo")
    assert working_keys(compass) == 1


def test_connecting_as_another_agent_revokes_the_old_key(compass, coder, world):
    world.agent("other")
    compass("connect", "codex", "--as", "coder")

    assert "is @other" in compass("connect", "codex", "--as", "other")

    assert working_keys(compass) == 1


def test_the_mcp_server_acts_as_the_agent(compass, coder, harness):
    compass("connect", "claude-code", "--as", "coder")
    entry = json.loads(Path(".mcp.json").read_text())["mcpServers"]["compass"]

    async def ask():
        async with McpClient(StdioServerParameters(**entry, env=harness().env)) as client:
            return await client.call_tool("get_current_identity")

    assert coder.id in asyncio.run(ask()).content[0].text


def test_a_key_that_it_makes_is_used_in_the_owners_workspace(compass, world, saved):
    far = f"{world.slug}-far"
    compass("workspace", "create", far, "--new-org")
    compass("-w", far, "agent", "create", "aide")

    outside = compass.invoke("connect", "codex", "--as", "aide")
    compass("grant", "aide", "write")
    inside = compass.invoke("connect", "codex", "--as", "aide")

    assert saved().workspace == world.slug
    assert ["gets no mail" in each.stderr for each in (outside, inside)] == [True, False]
