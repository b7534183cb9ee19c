"""Cancelled turns, and turns whose stream has died."""

from compass_migrations import helpers

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("cancellations")
