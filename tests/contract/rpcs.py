"""Every RPC, with requests that are valid. A new RPC needs one line in REQUESTS.

`$name` is a property of the Scene under test, and `$my_name` one of the caller's own Scene, so
that a request can get past its first check before it names something hidden.
"""

import json
import re
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

import grpc
from google.protobuf.message_factory import GetMessageClass
from google.rpc import code_pb2, status_pb2

import compass.v1

METHODS = {
    method.name: method
    for module in iter_modules(compass.v1.__path__)
    if module.name.endswith("_pb2")
    for service in import_module(f"compass.v1.{module.name}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
}

_TEXT = [{"text": "hello"}]
_RATE = {"kind": 1, "amount": 5, "period_seconds": 60}
_ASK = {
    "questions": [{"question_id": "q", "question": "Go?", "options": [{"id": "y", "label": "Yes"}]}]
}
_MEMBER_FIELDS = [
    f"{verb}_handles" for verb in ("add_member", "remove_member", "subscribe", "unsubscribe")
]

REQUESTS = {
    "CreateUser": [{"handle": "$new_name"}],
    "CreateAgent": [{"handle": "$new_name", "parent_handle": "$agent"}],
    "ListAccounts": [{}],
    "GetReceipts": [
        {"message_id": "$message"},
        {"message_id": "$my_message", "agent_handle": "$agent"},
    ],
    "ListAgentStatuses": [{}, {"agent_account_ids": ["$agent_id"]}],
    "PeekInbox": [{"agent_handle": "$agent"}],
    "SetAgentPaused": [{"agent_handle": "$agent", "subtree": True}],
    "SetHopBudget": [{"agent_handle": "$agent", "hops": 50}],
    "GetFleetHealth": [{}],
    "WaitForEvents": [{}, {"since_seq": 1, "instance_epoch": 1}],
    "ExportTeam": [{}],
    "ApplyTeam": [
        {
            "name": "team",
            "dry_run": True,
            "team": {
                "agents": [{"handle": "$new_name", "limits": [{"rate": _RATE}]}],
                "channels": [
                    {
                        "key": "c",
                        "name": "$new_name",
                        "subscribers": [{"name": "$agent"}],
                        "rules": [{"agent": {"name": "$my_helper"}, "level": 1}],
                    }
                ],
                "schedules": [{"key": "s", "to": "c", "cron": "@daily", "text": "hello"}],
            },
        }
    ],
    "AddNotifier": [{"url": "https://localhost/notify"}],
    "ListNotifiers": [{}],
    "RemoveNotifier": [{"notifier_id": "$notifier"}],
    "GetTrace": [{"message_id": "$message"}],
    "GetDigest": [{}],
    "ReportUsage": [{"model": "m", "message_id": "$message", "client_request_id": "$new_name"}],
    "GetUsage": [{}, {"agent_handle": "$agent"}],
    "SetLimits": [
        {"agent_handle": "$agent", "rates": [{"kind": 3, "amount": 1e14, "period_seconds": 1}]},
        {"agent_handle": "$agent", "clear": [3]},
    ],
    "ListLimits": [{}, {"agent_handle": "$agent"}],
    "SetAttention": [{"agent_handle": "$agent"}],
    "UpdateChannel": [{"channel_id": "$channel", "name": "$new_name", "archived": False}],
    "GetChannelAccess": [{"channel": "$channel"}, {"channel": "$channel_name"}],
    "SetChannelAccess": [
        {"channel": "$channel", "private": False},
        *(
            {"channel": "$my_spare_channel", f"{verb}_handles": ["$agent"]}
            for verb in ("deny", "read", "clear")
        ),
    ],
    "RedactMessage": [{"message_id": "$message"}],
    "CancelTurn": [{"agent_handle": "$agent"}],
    "StopAgents": [{"agent_handle": "$agent"}],
    "GetQueue": [{"channel_id": "$queue"}],
    "ListPausedPosts": [{}],
    "ListResolvedMentions": [{"message_ids": ["$message"]}],
    "ResumePosts": [{"message_ids": ["$paused_post"]}],
    "DropPosts": [{"message_ids": ["$paused_post"]}],
    "ListParked": [{}, {"agent_handle": "$agent"}],
    "RetryParked": [{"agent_handle": "$agent", "message_ids": ["$parked"]}],
    "DiscardParked": [{"agent_handle": "$agent", "message_ids": ["$parked"]}],
    # By default a worker refuses what this name resolves to, so it is never called.
    "SetWebhook": [{"agent_handle": "$agent", "url": "https://localhost/wake"}],
    "ListWebhooks": [{}, {"agent_handle": "$agent"}],
    "DeleteWebhook": [{"agent_handle": "$agent"}],
    "Reject": [{"message_ids": ["$message"], "reason": "no"}],
    "ListActivity": [{}, {"agent_handle": "$agent"}],
    "ReparentAgent": [
        {"agent_handle": "$agent"},
        {"agent_handle": "$my_helper", "new_parent_handle": "$agent"},
    ],
    "CreateChannelGroup": [{"name": "$new_name", "parent_group_id": "$group"}],
    "ListChannelGroups": [{}],
    "CreateChannel": [
        {"name": "$new_name", "group_id": "$group"},
        {"name": "$new_name", "parent_agent_handle": "$agent"},
        {
            "name": "$new_name",
            "member_handles": ["$agent"],
            "owner_handle": "$agent",
            "post_policy": 1,
        },
    ],
    "ListChannels": [{}],
    "GetChannel": [{"channel_id": "$channel"}, {"name": "$channel_name"}],
    "ListChannelMembers": [{"channel_id": "$channel"}],
    "UpdateChannelMembers": [
        {"channel_id": "$channel", "add_member_handles": ["$my_helper"]},
        *({"channel_id": "$my_channel", field: ["$agent"]} for field in _MEMBER_FIELDS),
    ],
    "ReparentChannel": [
        {"channel_id": "$channel"},
        {"channel_id": "$my_channel", "new_parent_agent_handle": "$agent"},
    ],
    "ConvertChannel": [
        {"channel_id": "$tree"},
        {"channel_id": "$my_tree", "shared_group_id": "$shared_group"},
    ],
    "SetChannelPolicy": [
        {"channel_id": "$channel"},
        {"channel_id": "$my_channel", "owner_handle": "$agent", "post_policy": 1},
    ],
    "OpenDM": [{"peer_handle": "$agent"}],
    "OpenAgentWorkspace": [{"agent_handle": "$agent"}],
    "PostMessage": [
        {
            "channel_id": "$channel",
            "blocks": [{"ask": _ASK}],
            "topic_name": "t",
            "create_topic": True,
        },
        {"channel_id": "$my_channel", "blocks": _TEXT, "topic_id": "$topic"},
        {"channel_id": "$my_channel", "blocks": _TEXT, "reply_to_message_id": "$message"},
        {"channel_id": "$my_channel", "blocks": [{"file": {"id": "$upload", "name": "log"}}]},
        {"channel_id": "$channel", "blocks": [{"data_json": "[1]"}]},
    ],
    "SchedulePost": [
        {"post": {"channel_id": "$channel", "blocks": _TEXT}, "delay_ms": 3_600_000},
        {
            "post": {"channel_id": "$my_channel", "blocks": _TEXT, "topic_id": "$topic"},
            "cron": "0 8 1 1 *",
            "time_zone": "Europe/Berlin",
        },
        {"post": {"blocks": _TEXT, "expires_in_ms": 1}, "at_unix_ms": 1, "reminder": True},
    ],
    "ListScheduledPosts": [{}],
    "CancelScheduledPost": [{"message_id": "$scheduled"}],
    "Snooze": [{"message_ids": ["$message"], "delay_ms": 1}],
    "PostRequest": [{"channel_id": "$dm", "blocks": _TEXT, "timeout_ms": 1, "key": "k"}],
    "WaitForAnswers": [{"message_ids": ["$request"], "take": True}],
    "ListProgress": [{"message_ids": ["$request"]}],
    "WriteFile": [{}, {"file_id": "$upload"}],
    "ReadFile": [{"file_id": "$file"}],
    "PostMessages": [
        {"posts": [{"post": {"channel_id": "$channel", "blocks": _TEXT}}]},
        {"posts": [{"post": {"channel_id": "$my_channel", "blocks": _TEXT, "topic_id": "$topic"}}]},
    ],
    "UpdateMessage": [{"message_id": "$message", "blocks": _TEXT}],
    "ListMessages": [
        {"channel_id": "$channel"},
        {"channel_id": "$my_channel", "topic_id": "$topic"},
        {"channel_id": "$my_channel", "before_message_id": "$message"},
        {"channel_id": "$my_channel", "after_message_id": "$message"},
        {"channel_id": "$my_channel", "topic_id": "$topic", "after_message_id": "$message"},
    ],
    "GetMessage": [{"message_id": "$message"}],
    "ListAsks": [{}, {"channel_id": "$channel"}],
    "SearchMessages": [{"query": "hello", "channel_id": "$channel"}],
    "ListTopics": [{"channel_id": "$channel"}],
    "UpdateTopic": [{"topic_id": "$topic", "name": "$new_name"}],
    "RespondToAsk": [{"ask_id": "$ask", "answers": [{"question_id": "q"}]}],
    "UpdatePinnedBoard": [
        {"channel_id": "$channel", "unpin_message_id": "$pinned"},
        {"channel_id": "$my_channel", "pin": {"message_id": "$message"}},
        {
            "channel_id": "$my_channel",
            "pin": {"message_id": "$my_message", "replace_message_id": "$pinned"},
        },
    ],
    "GetRoster": [{"vantage_handle": "$agent"}],
    "SetActivityNote": [{"activity": "busy"}],
    "SubscribeComms": [{}],
    "Listen": [
        {
            "attaches": [{"slot": 1}],
            "operations": [{"id": 1, "kind": 1, "slots": [1], "message_ids": ["$message"]}],
        }
    ],
    "Fetch": [{}, {"turn_id": "$turn"}],
    "Ack": [{"message_ids": ["$message"]}],
    "BeginTurn": [{"message_ids": ["$message"]}, {"turn_id": "$turn"}],
    "EndTurn": [{"turn_id": "$turn", "ack_message_ids": ["$message"]}],
    "CreateTask": [
        {"title": "Ship", "assignee": {"type": 2, "id": "$task_agent"}},
        {"title": "Ship", "assignee": {"handle": "$task_agent_name"}},
        {"title": "Ship", "assignee_user_id": "$task_person"},
    ],
    "UpdateTask": [
        {"task_id": "$task", "status": 4},
        {"task_id": "$my_task", "assignee_user_id": "$task_person"},
    ],
    "ClaimTask": [{"task_id": "$task_to_claim"}],
    "SearchTasks": [{"query": "hello"}],
    "GetTask": [{"task_id": "$task"}],
    "ListTasks": [{}, {"assignee": {"type": 2, "id": "$task_agent"}}],
    "ListTaskAssignees": [{}],
    "AddTaskComment": [{"task_id": "$task", "body": "Started."}],
    "UpdateTaskComment": [{"comment_id": "$comment", "body": "Finished."}],
    "ListTaskComments": [{"task_id": "$task"}],
    "GetCurrentIdentity": [{}],
    "RedeemInvite": [{"invite_code": "$my_invite"}],
    "CreateSignInCode": [{}],
    "RedeemSignInCode": [{"code": "$my_sign_in_code"}],
    "CreateKey": [{"agent_handle": "$agent"}],
    "ListKeys": [{"agent_handle": "$agent"}],
    "SetSpawnAllowance": [{"agent_handle": "$agent", "allowance": 1}],
    "ApproveSpawnAllowance": [{"agent_handle": "$agent"}],
    "ListSpawnAllowances": [{}],
    "SpawnAgent": [{"handle": "$new_name"}],
    "RetireAgent": [{"agent_handle": "$spare_agent"}],
    "RevokeKey": [{"key_id": "$key"}],
    "CreateWorkspace": [{"slug": "$new_name"}],
    "CreateInvite": [{}],
    "ReissueInvite": [{"handle": "$colleague"}],
    "ListInvites": [{}],
    "RevokeInvite": [{"invite_id": "$invite_id"}],
    "ListMembers": [{}],
    "SetMemberRole": [{"handle": "$colleague", "role": 2}],
    "RemoveMember": [{"handle": "$colleague"}],
    "LeaveWorkspace": [{}],
    "ListOrganizations": [{}],
    "ListOrganizationMembers": [{"organization": "$my_organization"}],
    "SetOrganizationRole": [
        {"organization": "$my_organization", "handle": "$colleague", "role": 2}
    ],
    "RemoveOrganizationMember": [{"organization": "$my_organization", "handle": "$colleague"}],
    "RegisterAgent": [{"handle": "$new_name"}],
    "ListMyAgents": [{}],
    "ListWorkspaceAgents": [{}],
    "SetAgentSuspended": [{"agent_handle": "$agent"}],
    "CreateServiceKey": [{"name": "$new_name"}],
    "ListServiceKeys": [{}],
    "RevokeServiceKey": [{"key_id": "$service_key"}],
    "SetAgentGrant": [{"agent_handle": "$agent", "level": 2}],
}


class Answer(NamedTuple):
    code: str
    text: str


def filled(template, look_up):
    return json.loads(re.sub(r"\$(\w+)", lambda found: look_up(found[1]), json.dumps(template)))


def call(world, key, name, fields):
    """Any kind of RPC. A stream is read until it has answered."""
    method = METHODS[name]
    request = GetMessageClass(method.input_type)(**fields)
    shape = "_".join(
        "stream" if each else "unary" for each in (method.client_streaming, method.server_streaming)
    )
    stub = getattr(world.connection(world.address), shape)(
        f"/{method.containing_service.full_name}/{name}",
        request_serializer=lambda message: message.SerializeToString(),
        response_deserializer=GetMessageClass(method.output_type).FromString,
    )
    options = {"metadata": [("authorization", f"Bearer {key}")] if key else [], "timeout": 30}
    try:
        if method.client_streaming:
            # The server ends the stream once it has dealt with the client's last frame.
            frames = stub(iter([request]), **options)
            # Without the mail, which may or may not arrive before then.
            results = [each for frame in frames for each in (*frame.detached, *frame.outcomes)]
            return Answer("OK", "".join(map(str, results)))
        response = stub(request, **options)
        if not method.server_streaming:
            return Answer("OK", str(response))
        first = next(response, None)
        response.cancel()
        if name == "PostMessages" and first and (refusal := first.results[0].status):
            status = status_pb2.Status.FromString(refusal)
            return Answer(code_pb2.Code.Name(status.code), status.message)
        return Answer("OK", str(first))
    except grpc.RpcError as error:
        return Answer(error.code().name, error.details())
