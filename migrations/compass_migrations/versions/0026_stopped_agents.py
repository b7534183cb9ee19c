"""Tells an agent that was stopped from one that was paused."""

from compass_migrations import helpers

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
