"""`compass task`, and through it the SDK's calls."""


def test_a_task_goes_from_creation_to_done(compass, world):
    scout = world.agent("scout")
    compass("task", "create", "Unrelated")

    made = compass("task", "create", "Fix", "it", "--assignee", "@Scout", "--milestone", "v1")
    compass("task", "update", "#2", "--status", "In progress", "--as", "scout")
    compass("task", "comment", "2", "--plan", stdin="Look\n\x1b[2JFix\n", key=scout.key)
    remark = compass("task", "comment", "2", "Thnaks").strip()
    compass("task", "edit-comment", remark, "Thanks")

    def numbers(*filters, **options):
        return [task["number"] for task in compass.json("task", "list", *filters, **options)]

    assert made == f"Task #2 (todo, @{scout.ref}): Fix it\n"
    assert numbers("--mine", key=scout.key) == numbers("--status", "in-progress,done") == [2]
    assert numbers("--unassigned") == numbers("--milestone", "") == [1]
    assert numbers("-n", "1") == numbers("--assignee", scout.id) == [2]
    shown = compass("task", "show", "2")
    assert f"@{scout.ref}  [plan]\n  Look\n  \\x1b[2JFix\n" in shown
    assert shown.endswith("[edited]\n  Thanks\n")
    assert scout.ref in compass("task", "assignees")

    compass("grant", "scout", "none")
    assert f"@{scout.ref} [unavailable]" in compass("task", "list")
    done = compass.json("task", "update", "2", "--status", "done", "--unassign")
    assert (done["status"], done["milestone"]) == ("TASK_STATUS_DONE", "v1")
    assert "assignee" not in done


def test_mistakes_name_the_way_out(compass):
    for arguments, cure in [
        (("create", "T", "--status", "soon"), "todo, in_progress, blocked"),
        (("update", "1"), "nothing to change"),
        (("show", "7"), "no task '7'"),
        (("list", "--mine", "--unassigned"), "only one"),
    ]:
        result = compass.invoke("task", *arguments)
        assert result.exit_code != 0
        assert cure in result.stderr
