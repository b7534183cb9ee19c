"""What each team has made."""

from compass_migrations import helpers

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("teams")
