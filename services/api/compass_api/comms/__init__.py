"""CommsService, as one servicer for each subject."""

from compass_api.comms.accounts import AccountServicer
from compass_api.comms.channels import ChannelServicer
from compass_api.comms.events import EventServicer
from compass_api.comms.groups import GroupServicer
from compass_api.comms.messages import MessageServicer
from compass_api.comms.roster import RosterServicer
from compass_api.node import Node


def servicers(node: Node) -> list[object]:
    return [
        AccountServicer(node),
        ChannelServicer(node),
        GroupServicer(node),
        MessageServicer(node),
        RosterServicer(node),
        EventServicer(node),
    ]
