"""CommsService, as one servicer for each subject."""

from compass_api.node import Node
from compass_api.rpcs.accounts import AccountServicer
from compass_api.rpcs.channels import ChannelServicer
from compass_api.rpcs.events import EventServicer
from compass_api.rpcs.groups import GroupServicer
from compass_api.rpcs.messages import MessageServicer
from compass_api.rpcs.roster import RosterServicer


def servicers(node: Node) -> list[object]:
    return [
        AccountServicer(node),
        ChannelServicer(node),
        GroupServicer(node),
        MessageServicer(node),
        RosterServicer(node),
        EventServicer(node),
    ]
