"""Queues, and their jobs."""

from compass_migrations import helpers

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("jobs")
    helpers.privileged_functions(
        "busy_queues()", "workspaces_with_jobs_out()", "waiting_jobs(integer)"
    )
