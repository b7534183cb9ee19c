"""Webhooks that tell a person of what waits for them."""

from compass_migrations import helpers

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("notifiers", "notifications")
    helpers.privileged_functions("notifiers_due", "workspaces_with_notifiers")
