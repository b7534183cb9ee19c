"""The agents that a person removed from a channel."""

from compass_migrations import helpers

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("channel_removals")
