"""Event numbers that no rewind uses twice, and encrypted webhooks."""

from compass_migrations import helpers

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
