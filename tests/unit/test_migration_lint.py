"""`make lint` can fail for a later migration."""

import re
import shutil
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory

import compass_migrations
from scripts import lint_migrations

PAGE = Path(__file__).parents[2] / "docs/inside/migrations.md"
(DOCUMENTED,) = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("sql", "python", "rule"),
    [
        (DOCUMENTED, "", None),
        ("ALTER TABLE channels ADD COLUMN purpose text;", "", "require-lock-timeout"),
        (f"{DOCUMENTED} CREATE INDEX a ON messages (id);", "", "require-concurrent-index-creation"),
        (DOCUMENTED, "op.drop_column('messages', 'body')", "ban-drop-column"),
    ],
    ids=["documented", "no timeout", "index", "in python"],
)
def test_a_later_migration_is_judged_by_the_sql_that_it_runs(tmp_path, capfd, sql, python, rule):
    shutil.copytree(Path(compass_migrations.__file__).parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "versions" / "later.sql").write_text(sql)
    (tmp_path / "versions" / "later.py").write_text(
        "from alembic import op\nfrom compass_migrations import helpers\n"
        f"revision, down_revision = 'later', {compass_migrations.revisions()[0]!r}\n"
        f"def upgrade():\n    helpers.run_sql_beside(__file__)\n    {python}\n"
    )

    status = lint_migrations.main(tmp_path)

    assert status == (1 if rule else 0)
    assert (rule or "Found 0 issues") in capfd.readouterr().out


def test_the_names_of_the_files_give_the_revisions_in_their_order():
    scripts = ScriptDirectory(Path(compass_migrations.__file__).parent).walk_revisions()

    assert compass_migrations.revisions() == [each.revision for each in scripts]
