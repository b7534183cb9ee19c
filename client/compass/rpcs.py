"""Every RPC of Compass, and the rules that its proto declares for it."""

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from compass.v1 import (
    budgets_pb2,
    channel_access_pb2,
    comms_pb2,
    delivery_pb2,
    file_pb2,
    identity_pb2,
    notify_pb2,
    options_pb2,
    oversight_pb2,
    request_pb2,
    review_pb2,
    schedule_pb2,
    task_pb2,
    team_pb2,
    webhook_pb2,
)

SERVICES = [
    service
    for file in (
        comms_pb2,
        delivery_pb2,
        oversight_pb2,
        identity_pb2,
        task_pb2,
        webhook_pb2,
        file_pb2,
        schedule_pb2,
        request_pb2,
        channel_access_pb2,
        budgets_pb2,
        review_pb2,
        notify_pb2,
        team_pb2,
    )
    for service in file.DESCRIPTOR.services_by_name.values()
]
METHODS: dict[str, MethodDescriptor] = {
    method.name: method for service in SERVICES for method in service.methods
}
RULES: dict[str, options_pb2.Rules] = {
    name: method.GetOptions().Extensions[options_pb2.rules]  # type: ignore[index]
    for name, method in METHODS.items()
}
_RULES_BY_REQUEST = {method.input_type: RULES[name] for name, method in METHODS.items()}


def rules_for(request: Message) -> options_pb2.Rules:
    return _RULES_BY_REQUEST[request.DESCRIPTOR]


def is_safe_to_repeat(request: Message) -> bool:
    rules = rules_for(request)
    return rules.effect == options_pb2.EFFECT_READS or holds(rules.safe_to_repeat, request)


def holds(condition: options_pb2.Condition, request: Message) -> bool:
    name = condition.with_field or condition.without_field
    if not name:
        return condition.always
    is_set = any(field.name == name for field, _ in request.ListFields())
    return is_set == bool(condition.with_field)
