"""Steers by edits, folded names, the search of tasks, their revisions, and temporary keys."""

from compass_migrations import helpers

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("edit_copies", "task_requests", "task_words")
    helpers.global_tables("reindexing")
    helpers.privileged_functions("matching_tasks", "rows_to_reindex")
