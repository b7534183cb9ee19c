"""DMs, coordination channels, asks, pins, streaming posts, search and presence."""

from compass_migrations import helpers

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables(
        "pins",
        "asks",
        "streaming_posts",
        "merged_topics",
        "presences",
    )
    helpers.privileged_functions(
        "authors_of_idle_posts",
        "matching_messages",
        "outdated_presences",
        "event_progress",
    )
