"""Receipts, the loop breaker, pauses, parked messages and wake-ups."""

from compass_migrations import helpers

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables(
        "mentions",
        "depths",
        "paused_posts",
        "untold_lapses",
        "webhooks",
    )
    helpers.privileged_functions(
        "workspaces_with_news",
        "webhooks_after",
    )
