"""Members and service keys, spawning and retiring, activity and tasks."""

from compass_migrations import helpers

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables(
        "activity",
        "task_comments",
        "task_counters",
        "task_listings",
        "tasks",
    )
    helpers.privileged_functions(
        "agent_is_placed",
        "workspaces_with_old_activity",
    )
