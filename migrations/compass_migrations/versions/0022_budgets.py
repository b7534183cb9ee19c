"""Reports of usage, and limits on subtrees."""

from compass_migrations import helpers

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("usage_reports", "limits")
    helpers.privileged_functions("workspaces_with_old_usage", "workspaces_with_due_limits")
