"""Who may call each RPC. One that is missing from the table is refused."""

from enum import Enum, auto

from compass_core.caller import Caller, Level
from compass_core.errors import NotFound, PermissionDenied


class Permission(Enum):
    # The first four need no workspace.
    OPTIONAL_KEY = auto()
    ANY_KEY = auto()
    PERSON = auto()
    # A person, or an agent with WRITE in the current workspace.
    PERSON_OR_WRITING_AGENT = auto()
    READ = auto()
    AGENT = auto()
    WRITING_AGENT = auto()
    WRITE = auto()
    # A person's own key, in a workspace.
    MEMBER = auto()
    ADMIN = auto()


PERMISSIONS = {
    "CreateUser": Permission.ADMIN,
    "CreateAgent": Permission.WRITE,
    "ListAccounts": Permission.READ,
    "ReparentAgent": Permission.WRITE,
    "CreateChannel": Permission.WRITE,
    "ListChannels": Permission.READ,
    "GetChannel": Permission.READ,
    "ListChannelMembers": Permission.READ,
    "UpdateChannelMembers": Permission.WRITE,
    "ReparentChannel": Permission.WRITE,
    "SetChannelPolicy": Permission.WRITE,
    "PostMessage": Permission.WRITE,
    "ListMessages": Permission.READ,
    "GetMessage": Permission.READ,
    "ListAsks": Permission.READ,
    "ListTopics": Permission.READ,
    "CreateChannelGroup": Permission.WRITE,
    "ListChannelGroups": Permission.READ,
    "ConvertChannel": Permission.WRITE,
    "OpenDM": Permission.WRITE,
    "OpenAgentWorkspace": Permission.READ,
    "UpdateMessage": Permission.WRITE,
    "SearchMessages": Permission.READ,
    "UpdateTopic": Permission.WRITE,
    "RespondToAsk": Permission.WRITE,
    "UpdatePinnedBoard": Permission.WRITE,
    "GetRoster": Permission.READ,
    "SetActivityNote": Permission.WRITE,
    "SubscribeComms": Permission.READ,
    # Each agent on the stream is checked as AGENT when it attaches.
    "Listen": Permission.OPTIONAL_KEY,
    "Fetch": Permission.AGENT,
    "Ack": Permission.AGENT,
    "Reject": Permission.AGENT,
    "BeginTurn": Permission.AGENT,
    "EndTurn": Permission.AGENT,
    "GetReceipts": Permission.READ,
    "PeekInbox": Permission.READ,
    "SetAgentPaused": Permission.MEMBER,
    "SetHopBudget": Permission.MEMBER,
    "ListPausedPosts": Permission.MEMBER,
    "ResumePosts": Permission.MEMBER,
    "DropPosts": Permission.MEMBER,
    "ListParked": Permission.MEMBER,
    "RetryParked": Permission.MEMBER,
    "DiscardParked": Permission.MEMBER,
    "GetFleetHealth": Permission.MEMBER,
    "SetWebhook": Permission.MEMBER,
    "ListWebhooks": Permission.MEMBER,
    "DeleteWebhook": Permission.MEMBER,
    "GetCurrentIdentity": Permission.ANY_KEY,
    "RedeemInvite": Permission.OPTIONAL_KEY,
    "CreateKey": Permission.PERSON,
    "ListKeys": Permission.PERSON,
    "RevokeKey": Permission.PERSON,
    "CreateSignInCode": Permission.PERSON,
    "RedeemSignInCode": Permission.OPTIONAL_KEY,
    "SetAgentGrant": Permission.ADMIN,
    "SetSpawnAllowance": Permission.MEMBER,
    "ApproveSpawnAllowance": Permission.ADMIN,
    "ListSpawnAllowances": Permission.READ,
    "SpawnAgent": Permission.WRITING_AGENT,
    "RetireAgent": Permission.WRITE,
    "CreateTask": Permission.WRITE,
    "UpdateTask": Permission.WRITE,
    "GetTask": Permission.READ,
    "ListTasks": Permission.READ,
    "ListTaskAssignees": Permission.READ,
    "AddTaskComment": Permission.WRITE,
    "UpdateTaskComment": Permission.WRITE,
    "ListTaskComments": Permission.READ,
    "CreateWorkspace": Permission.PERSON_OR_WRITING_AGENT,
    "CreateInvite": Permission.ADMIN,
    "ReissueInvite": Permission.ADMIN,
    "ListInvites": Permission.ADMIN,
    "RevokeInvite": Permission.ADMIN,
    "ListMembers": Permission.READ,
    "SetMemberRole": Permission.ADMIN,
    "RemoveMember": Permission.ADMIN,
    "LeaveWorkspace": Permission.MEMBER,
    "ListOrganizations": Permission.PERSON,
    "ListOrganizationMembers": Permission.PERSON,
    "SetOrganizationRole": Permission.PERSON,
    "RemoveOrganizationMember": Permission.PERSON,
    "RegisterAgent": Permission.PERSON,
    "ListMyAgents": Permission.PERSON,
    "ListWorkspaceAgents": Permission.MEMBER,
    "SetAgentSuspended": Permission.PERSON,
    "CreateServiceKey": Permission.ADMIN,
    "ListServiceKeys": Permission.ADMIN,
    "RevokeServiceKey": Permission.ADMIN,
    "ListActivity": Permission.READ,
}

# These draw on a key's allowance of posts.
RATE_LIMITED = {"PostMessage", "UpdateMessage", "RespondToAsk"}

_READING = ("Get", "List", "Search", "Subscribe", "Peek", "OpenAgentWorkspace")
_TAKING_MAIL = {"Listen", "Fetch", "Ack", "Reject", "BeginTurn", "EndTurn"}

NO_WORKSPACE = "Workspace not found. Check its name; an agent needs a grant from an admin there."
_NO_DEFAULT_WORKSPACE = (
    "Workspace not found: none was named, and this key does not reach a default one. Name one "
    "that it reaches; an agent needs a grant from an admin there."
)

_WITHOUT_WORKSPACE = {Permission.OPTIONAL_KEY, Permission.ANY_KEY, Permission.PERSON}


def is_change(method: str) -> bool:
    """Whether an agent's attempt at it is recorded as activity."""
    return not method.startswith(_READING) and method not in _TAKING_MAIL


def authorise(caller: Caller, permission: Permission, method: str) -> None:
    """Refuse what this key may never do. It looks nothing up, so it reveals nothing."""
    if permission is Permission.PERSON_OR_WRITING_AGENT:
        permission = Permission.WRITE if caller.is_agent else Permission.PERSON
    if permission not in _WITHOUT_WORKSPACE and caller.level is Level.NONE:
        raise NotFound(NO_WORKSPACE if caller.named_workspace else _NO_DEFAULT_WORKSPACE)
    if permission in (Permission.PERSON, Permission.MEMBER) and not caller.is_person:
        raise PermissionDenied(f"{method} is for people. Use a personal key.")
    if method == "CreateAgent" and caller.is_service:
        raise PermissionDenied("An agent belongs to a person, not a service. Use a personal key.")
    if permission is Permission.WRITING_AGENT:
        authorise(caller, Permission.AGENT, method)
        authorise(caller, Permission.WRITE, method)
    if permission is Permission.AGENT and not caller.is_agent:
        raise PermissionDenied(f"{method} needs an agent's key, and this one is not.")
    if permission is Permission.WRITE and caller.level < Level.WRITE:
        raise PermissionDenied(f"{method} needs a WRITE grant. Ask a workspace admin for one.")
    if permission is Permission.ADMIN and caller.level < Level.ADMIN:
        raise PermissionDenied(f"{method} needs the personal key of a workspace admin.")
