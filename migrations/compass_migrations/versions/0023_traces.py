"""What a trace needs to know of a post."""

from compass_migrations import helpers

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
