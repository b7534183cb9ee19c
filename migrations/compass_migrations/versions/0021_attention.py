"""Agents whose turns only some mail starts."""

from compass_migrations import helpers

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
