"""Steers to large groups, stalls, displaced readers, and what keeps tables from growing."""

from compass_migrations import helpers

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("group_steers", "group_cursors", "displacements")
    helpers.privileged_functions(
        "take_displacements",
        "stalled_seconds",
        "workspaces_with_new_parked",
        "workspaces_with_aged_events",
    )
