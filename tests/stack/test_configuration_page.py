import re
from pathlib import Path

from compass_core.settings import Settings

ROOT = Path(__file__).parents[2]
ROWS = dict(
    re.findall(
        r"^\| `(COMPASS_\w+)` \| (.*?) \|",
        (ROOT / "docs/reference/configuration.md").read_text(),
        re.MULTILINE,
    )
)
FIELDS = {f"COMPASS_{name.upper()}": field for name, field in Settings.model_fields.items()}


def test_the_page_lists_exactly_the_variables_in_the_source():
    named = {
        variable
        for folder in ("cli", "client", "services", "shared")
        for file in (ROOT / folder).rglob("*.py")
        for variable in re.findall(r"\bCOMPASS_[A-Z_]*[A-Z]\b", file.read_text())
    }

    assert set(ROWS) == named | set(FIELDS)


def test_the_page_gives_the_true_numeric_defaults():
    numbers = {
        name: str(field.default)
        for name, field in FIELDS.items()
        if type(field.default) in (int, float)
    }

    assert {name: ROWS[name] for name in numbers} == numbers
