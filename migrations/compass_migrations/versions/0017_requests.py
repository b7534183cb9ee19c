"""Requests, and what came of them."""

from compass_migrations import helpers

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("requests")
