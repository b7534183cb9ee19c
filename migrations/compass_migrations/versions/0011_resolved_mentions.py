"""The names by which a message steered agents."""

from compass_migrations import helpers

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
