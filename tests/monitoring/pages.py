"""What docs/operate/metrics.md says, in a form to compare with an endpoint."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SERVICES = {"api", "worker", "waker", "sweeper", "web"}


def assert_page_describes(families):
    """Given the metrics of a whole `compass up`. Labels show only on a metric that has samples."""
    page = (ROOT / "docs/operate/metrics.md").read_text()
    rows = re.findall(r"^\| `(compass_\w+)` \| (\w+) \|(.*?)\| (.*?) \|", page, re.MULTILINE)
    served = {
        family.name + "_total" * (family.type == "counter"): family
        for family in families
        if not family.name.startswith(("process_", "python_"))
    }
    assert sorted(name for name, *_ in rows) == sorted(served)
    for name, kind, labels, sources in rows:
        assert served[name].type == kind, name
        for sample in served[name].samples:
            assert sample.labels.keys() - {"le", "service"} == set(re.findall(r"\w+", labels)), name
        if seen := {sample.labels["service"] for sample in served[name].samples}:
            assert seen == (_SERVICES if sources in ("all", "up") else set(sources.split(", "))), (
                name
            )


def assert_page_lists_duties(families):
    _, _, section = (ROOT / "docs/architecture.md").read_text().partition("## The sweeper\n")
    listed = re.findall(r"^\| `(\w+)`", section.partition("\n## ")[0], re.MULTILINE)
    (runs,) = (each for each in families if each.name.startswith("compass_sweeper_last_success"))
    assert sorted(listed) == sorted(sample.labels["duty"] for sample in runs.samples)
