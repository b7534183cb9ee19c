"""The sweeper records that an agent is working, or has stopped, once that has lasted."""

from compass_migrations import helpers

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
