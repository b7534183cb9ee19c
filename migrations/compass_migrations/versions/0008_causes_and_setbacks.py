"""What caused each post, storms, posts for nobody, and what follows a turn that went badly."""

from compass_migrations import helpers

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("causes", "chains", "abandoned_posts", "due_notices")
    helpers.privileged_functions("old_abandoned_posts")
