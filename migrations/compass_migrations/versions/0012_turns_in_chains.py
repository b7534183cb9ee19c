"""How many turns a chain of posts has taken, and among how many agents."""

from compass_migrations import helpers

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
