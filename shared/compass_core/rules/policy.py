"""Which channel policies are coherent. The same rules bind creating a channel and changing it."""

from compass.v1 import comms_pb2
from compass_core.errors import InvalidArgument
from compass_core.rules.names import quoted

PolicyRequest = comms_pb2.CreateChannelRequest | comms_pb2.SetChannelPolicyRequest


def check_policy(request: PolicyRequest, *, is_tree: bool) -> None:
    if request.post_policy not in comms_pb2.ChannelPostPolicy.values():
        raise InvalidArgument(
            f"{request.post_policy} is not a post policy. Use OPEN or OWNER_ONLY."
        )
    owner_only = request.post_policy == comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
    if is_tree and owner_only:
        raise InvalidArgument(
            "A TREE channel cannot be OWNER_ONLY, since a move could take its owner out of it. "
            "Use an EXPLICIT channel."
        )
    if is_tree and request.mandatory_subscription:
        raise InvalidArgument(
            "A TREE channel cannot be mandatory. Subscribe its agents, or use an EXPLICIT channel."
        )
    if owner_only and not request.owner_handle:
        raise InvalidArgument("OWNER_ONLY needs an owner. Set owner_handle to a member.")
    if request.owner_handle and not owner_only:
        raise InvalidArgument(
            "An OPEN channel has no owner. Clear owner_handle, or use OWNER_ONLY."
        )


def owner_is_no_member(request: PolicyRequest) -> InvalidArgument:
    return InvalidArgument(
        f"The owner {quoted(request.owner_handle)} is not a member of the channel. Add it first."
    )
