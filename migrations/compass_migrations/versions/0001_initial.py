"""Identities, the tree, channels, messages, the event log and delivery state."""

from compass_migrations import helpers

revision = "0001"
down_revision = None


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.grant("SELECT", "alembic_version")
    helpers.global_tables(
        "organizations",
        "organization_members",
        "workspaces",
        "identities",
        "memberships",
        "grants",
        "keys",
        "invites",
        "access_versions",
        "revocations",
        "api_nodes",
    )
    helpers.tenant_tables(
        "accounts",
        "channel_groups",
        "channels",
        "channel_members",
        "channel_subscriptions",
        "topics",
        "messages",
        "unrouted",
        "channel_heads",
        "channel_log",
        "cursors",
        "steers",
        "offers",
        "turns",
        "retries",
        "readers",
        "pending_events",
        "event_heads",
        "events",
    )
    helpers.privileged_functions(
        "overdue_channels",
        "lapsed_turns",
        "workspaces_with_pending_events",
        "workspaces_with_old_events",
        "agents_after",
        "listening_agents_after",
    )
