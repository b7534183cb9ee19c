"""Serves an RPC by one store function, in one transaction, with no servicer between them.

After the connection, the function's parameters say what it is given: `caller`, `request`,
`paging`, one of the node's own (see `_provided`), or the field of the request of that name. It
returns the response, or else the response's fields in order, which a Page does.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from compass.rpcs import RULES
from compass_api.edge.permissions import OUTSIDE_WORKSPACES
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.encryption import Keyring
from compass_core.rules.paging import Page, Paging


@dataclass(frozen=True, slots=True)
class Direct:
    work: Callable[..., object]
    # Names the list in its page tokens.
    listing: str = ""
    # This node then checks every key afresh, where others take up to two seconds.
    ends_access: bool = False

    def bind(
        self, method: MethodDescriptor, node: Node
    ) -> Callable[[Any, Caller], Awaitable[Message]]:
        wanted = set(inspect.signature(self.work).parameters)
        provided = {name: value for name, value in _provided(node).items() if name in wanted}
        fields = wanted & set(method.input_type.fields_by_name)
        in_workspace = RULES[method.name].permission not in OUTSIDE_WORKSPACES
        response_type = GetMessageClass(method.output_type)

        async def serve(request: Any, caller: Caller) -> Message:
            given = provided | {name: getattr(request, name) for name in fields}
            if "caller" in wanted:
                given["caller"] = caller
            if "request" in wanted:
                given["request"] = request
            if "paging" in wanted:
                given["paging"] = Paging(self.listing, request.page_size, request.page_token)
            workspace_id = caller.workspace_id if in_workspace else None
            result = await node.database.run(workspace_id, self.work, **given)
            if self.ends_access:
                node.authenticator.forget()
            return _response(response_type, result)

        return serve


def _provided(node: Node) -> dict[str, object]:
    return {
        "settings": node.settings,
        "limits": node.settings,
        "keyring": Keyring(node.settings.encryption_keys),
        "allowed_networks": node.settings.webhook_allowed_networks,
    }


def _response(response_type: type[Message], result: object) -> Message:
    if isinstance(result, response_type):
        return result
    if isinstance(result, Page):
        result = result.items, result.next_token
    elif not isinstance(result, tuple):
        result = () if result is None else (result,)
    names = [field.name for field in response_type.DESCRIPTOR.fields]
    return response_type(**dict(zip(names, result, strict=True)))
