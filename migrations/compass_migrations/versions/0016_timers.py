"""Posts that wait for their time, mail that expires, and snoozes."""

from compass_migrations import helpers

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("scheduled_posts", "expirations", "missed_mail")
    helpers.privileged_functions("workspaces_with_due_posts", "channels_with_expired_mail")
