"""Who is making a request."""

from dataclasses import dataclass, field
from enum import IntEnum

SYSTEM_ID = "00000000-0000-7000-8000-000000000001"


class Level(IntEnum):
    """What a key may do in a workspace. Each level includes those below it."""

    NONE = 0
    READ = 1
    WRITE = 2
    MEMBER = 3
    ADMIN = 4


@dataclass(frozen=True, slots=True)
class Caller:
    id: str
    handle: str
    is_agent: bool
    # A person is their own owner.
    owner_id: str
    key_id: str
    key_hash: bytes = field(repr=False)
    # Unix seconds.
    key_expires_at: float | None
    # NO_ID, an empty slug and Level.NONE when the key does not reach the workspace.
    workspace_id: str
    workspace_slug: str
    level: Level
    # The workspace's access version when the key was checked.
    access_version: int
    # Automation in one workspace. Like a person it is its own owner, but its level is WRITE.
    is_service: bool = False
    # False if the call left the workspace to the key's default.
    named_workspace: bool = False

    @property
    def is_person(self) -> bool:
        return not (self.is_agent or self.is_service)
