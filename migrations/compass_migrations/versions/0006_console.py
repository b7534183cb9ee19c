"""Signing in to the console, and what its Fleet page reads."""

from compass_migrations import helpers

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.global_tables("sign_in_codes")
    helpers.tenant_tables("fanout_latency")
