"""Lets a router wait for a post that is about to commit."""

from compass_migrations import helpers

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
