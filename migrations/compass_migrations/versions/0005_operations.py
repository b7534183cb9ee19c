"""What operators see and do, and the retention of messages."""

from compass_migrations import helpers

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("channel_retention")
    helpers.privileged_functions(
        "backlog_counts",
        "accounts_paused_by_operator",
        "recent_posts",
        "waiting_posts",
        "set_aside_messages",
        "channels_due_for_retention",
        "long_held_posts",
    )
