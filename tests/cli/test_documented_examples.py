"""The first example of each page runs as it is printed."""

import re
import shlex
from pathlib import Path

from tests.support.waiting import wait_until

DOCS = Path(__file__).parents[2] / "docs"


def first_example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_agent_of_the_readme_answers(compass):
    compass("agent", "create", "scout")
    key = compass("key", "create", "scout").strip()
    compass.spawn(program=("-c", first_example("../README.md", "python")), COMPASS_KEY=key)

    compass("post", "@scout", "Map the repository")

    wait_until(lambda: "On it: Map the repository" in compass("history", "@scout"), timeout=30)


def test_the_walk_through_of_the_cli_page_delivers_its_post(compass):
    lines = first_example("reference/cli.md", "sh").splitlines()

    output = "".join(compass(*shlex.split(line)[1:]) for line in lines)

    assert "/lead in #team\n  Map the repository\n" in output
