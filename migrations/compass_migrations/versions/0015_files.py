"""The files of messages."""

from compass_migrations import helpers

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    helpers.run_sql_beside(__file__)
    helpers.tenant_tables("files", "file_chunks", "file_usage")
    helpers.privileged_functions("abandoned_files")
