"""Access lists, and archived channels."""

from compass_migrations import helpers

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("channel_rules")
