"""What serves each RPC: a store function, or a servicer's method where there is more to do."""

from collections.abc import Awaitable, Callable
from typing import Any

from compass.rpcs import METHODS
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.node import Node
from compass_api.rpc import Rpc
from compass_api.rpcs.delivery import DeliveryServicer
from compass_api.rpcs.direct import Direct
from compass_api.rpcs.events import EventServicer
from compass_api.rpcs.identity import IdentityServicer
from compass_api.rpcs.messages import MessageServicer
from compass_api.rpcs.oversight import OversightServicer
from compass_api.rpcs.post_batches import PostBatchServicer
from compass_api.rpcs.requests import RequestServicer
from compass_api.rpcs.tasks import TaskServicer
from compass_api.rpcs.teams import TeamServicer
from compass_core.store.agents import (
    agents,
    allowances,
    conversion,
    panes,
    retiring,
    roster,
    spawning,
)
from compass_core.store.base import accounts, activity, keys, presence
from compass_core.store.budgets import limits, usage
from compass_core.store.channels import (
    channel_members,
    channel_reads,
    channels,
    dms,
    groups,
    member_pages,
)
from compass_core.store.identity import (
    agent_registry,
    invites,
    organizations,
    service_keys,
    sign_in,
    workspace_members,
    workspaces,
)
from compass_core.store.messages import files, messages, open_asks, pins, scheduling, search, topics
from compass_core.store.oversight import (
    access_lists,
    digests,
    parking,
    pauses,
    queues,
    receipts,
    statuses,
    traces,
)
from compass_core.store.tasks import task_assignees, task_comments, task_reads, task_search, tasks
from compass_core.store.teams import exporting
from compass_core.store.webhooks import notifiers, webhooks
from compass_core.store.work import progress

_DIRECT = {
    # People and agents
    "CreateUser": Direct(workspaces.create_user),
    "CreateAgent": Direct(agents.create_agent),
    "ListAccounts": Direct(accounts.list_accounts, listing="accounts"),
    "ReparentAgent": Direct(agents.reparent_agent),
    "OpenAgentWorkspace": Direct(panes.open_pane),
    "GetRoster": Direct(roster.get_roster),
    "SetActivityNote": Direct(presence.set_activity_note),
    "RegisterAgent": Direct(agent_registry.register_agent),
    "ListMyAgents": Direct(agent_registry.list_my_agents, listing="my-agents"),
    "ListWorkspaceAgents": Direct(agent_registry.list_workspace_agents, listing="workspace-agents"),
    "SetAgentSuspended": Direct(agent_registry.set_suspended, ends_access=True),
    "ListActivity": Direct(activity.list_activity),
    # Spawning
    "SetSpawnAllowance": Direct(allowances.set_allowance),
    "ApproveSpawnAllowance": Direct(allowances.approve_allowance),
    "ListSpawnAllowances": Direct(allowances.list_allowances, listing="allowances"),
    "SpawnAgent": Direct(spawning.spawn_agent),
    "RetireAgent": Direct(retiring.retire_agent, ends_access=True),
    # Channels
    "CreateChannel": Direct(channels.create_channel),
    "ListChannels": Direct(channel_reads.list_channels, listing="channels"),
    "GetChannel": Direct(channel_reads.get_channel),
    "ListChannelMembers": Direct(member_pages.list_members),
    "UpdateChannelMembers": Direct(channel_members.update_members),
    "ReparentChannel": Direct(channels.reparent_channel),
    "SetChannelPolicy": Direct(channels.set_policy),
    "UpdateChannel": Direct(channels.update_channel),
    "GetChannelAccess": Direct(access_lists.get_access),
    "ConvertChannel": Direct(conversion.convert_channel),
    "OpenDM": Direct(dms.open_dm),
    "CreateChannelGroup": Direct(groups.create_group),
    "ListChannelGroups": Direct(groups.list_groups),
    # Messages
    "ListMessages": Direct(messages.list_messages),
    "GetMessage": Direct(messages.get_message),
    "ListAsks": Direct(open_asks.list_asks),
    "SearchMessages": Direct(search.search_messages),
    "ListTopics": Direct(topics.list_topics),
    "UpdateTopic": Direct(topics.update_topic),
    "UpdatePinnedBoard": Direct(pins.update_board),
    # Keys
    "CreateKey": Direct(keys.create_key),
    "ListKeys": Direct(keys.list_keys, listing="keys"),
    "RevokeKey": Direct(keys.revoke_key, ends_access=True),
    "CreateServiceKey": Direct(service_keys.create_key),
    "ListServiceKeys": Direct(service_keys.list_keys, listing="service-keys"),
    "RevokeServiceKey": Direct(service_keys.revoke_key, ends_access=True),
    "CreateSignInCode": Direct(sign_in.create_code),
    "RedeemSignInCode": Direct(sign_in.redeem_code),
    # Workspaces and organizations
    "CreateWorkspace": Direct(workspaces.create_workspace),
    "CreateInvite": Direct(invites.create_invite),
    "ReissueInvite": Direct(invites.reissue_invite),
    "RedeemInvite": Direct(workspaces.redeem_invite),
    "ListInvites": Direct(invites.list_invites, listing="invites"),
    "RevokeInvite": Direct(invites.revoke_invite),
    "ListMembers": Direct(workspace_members.list_members, listing="people"),
    "SetMemberRole": Direct(workspace_members.set_role, ends_access=True),
    "RemoveMember": Direct(workspace_members.remove, ends_access=True),
    "LeaveWorkspace": Direct(workspace_members.leave, ends_access=True),
    "ListOrganizations": Direct(organizations.list_mine, listing="organizations"),
    "ListOrganizationMembers": Direct(organizations.list_members, listing="organization"),
    "SetOrganizationRole": Direct(organizations.set_role, ends_access=True),
    "RemoveOrganizationMember": Direct(organizations.remove, ends_access=True),
    # Oversight
    "GetReceipts": Direct(receipts.get_receipts),
    "ListResolvedMentions": Direct(receipts.list_resolved_mentions),
    "ListAgentStatuses": Direct(statuses.list_statuses, listing="statuses"),
    "GetQueue": Direct(queues.get_queue),
    "ListProgress": Direct(progress.list_progress),
    "SetHopBudget": Direct(pauses.set_hop_budget),
    "ListPausedPosts": Direct(pauses.list_paused_posts, listing="paused"),
    "ResumePosts": Direct(pauses.resume_posts),
    "DropPosts": Direct(pauses.drop_posts),
    "ListParked": Direct(parking.list_parked),
    "GetTrace": Direct(traces.get_trace),
    "GetDigest": Direct(digests.get_digest),
    "ExportTeam": Direct(exporting.export_team),
    # Budgets
    "ReportUsage": Direct(usage.report_usage),
    "GetUsage": Direct(usage.get_usage),
    "ListLimits": Direct(limits.list_limits),
    # Tasks
    "CreateTask": Direct(tasks.create_task),
    "UpdateTask": Direct(tasks.update_task),
    "ClaimTask": Direct(tasks.claim_task),
    "SearchTasks": Direct(task_search.search_tasks),
    "GetTask": Direct(task_reads.get_task),
    "ListTasks": Direct(task_reads.list_tasks),
    "ListTaskAssignees": Direct(task_assignees.list_assignees),
    "UpdateTaskComment": Direct(task_comments.update_comment),
    "ListTaskComments": Direct(task_comments.list_comments),
    # Schedules
    "ListScheduledPosts": Direct(scheduling.list_scheduled),
    "CancelScheduledPost": Direct(scheduling.cancel),
    # Files
    "WriteFile": Direct(files.write_file),
    "ReadFile": Direct(files.read_file),
    # Webhooks
    "SetWebhook": Direct(webhooks.set_webhook),
    "ListWebhooks": Direct(webhooks.list_webhooks),
    "DeleteWebhook": Direct(webhooks.delete_webhook),
    "AddNotifier": Direct(notifiers.add_notifier),
    "ListNotifiers": Direct(notifiers.list_notifiers),
    "RemoveNotifier": Direct(notifiers.remove_notifier),
}


def serving(node: Node, runtime: DeliveryRuntime) -> dict[str, Callable[..., Awaitable[Any]]]:
    posting = MessageServicer(node, runtime)
    servicers = (
        posting,
        PostBatchServicer(Rpc("PostMessage", node, posting.PostMessage)),
        EventServicer(node),
        DeliveryServicer(node, runtime),
        OversightServicer(node, runtime),
        RequestServicer(node, runtime),
        IdentityServicer(node),
        TaskServicer(node),
        TeamServicer(node, runtime),
    )
    return {name: direct.bind(METHODS[name], node) for name, direct in _DIRECT.items()} | {
        name: getattr(each, name) for each in servicers for name in METHODS if hasattr(each, name)
    }
