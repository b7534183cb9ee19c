"""WebhookService."""

from compass.v1 import webhook_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.encryption import Keyring
from compass_core.store.webhooks import webhooks


class WebhookServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._allowed = node.settings.webhook_allowed_networks
        self._keyring = Keyring(node.settings.encryption_keys)

    async def SetWebhook(
        self, request: pb.SetWebhookRequest, caller: Caller
    ) -> pb.SetWebhookResponse:
        return await self._run(
            caller.workspace_id, webhooks.set_webhook, caller, request, self._allowed, self._keyring
        )

    async def ListWebhooks(
        self, request: pb.ListWebhooksRequest, caller: Caller
    ) -> pb.ListWebhooksResponse:
        page = await self._run(
            caller.workspace_id, webhooks.list_webhooks, caller, request, self._keyring
        )
        return pb.ListWebhooksResponse(webhooks=page.items, next_page_token=page.next_token)

    async def DeleteWebhook(
        self, request: pb.DeleteWebhookRequest, caller: Caller
    ) -> pb.DeleteWebhookResponse:
        deleted = await self._run(
            caller.workspace_id, webhooks.delete_webhook, caller, request.agent_handle
        )
        return pb.DeleteWebhookResponse(deleted=deleted)
