"""The webhook that wakes an agent."""

from compass.v1 import webhook_pb2 as pb
from compass_client._calls.base import Calls


class WebhookCalls(Calls):
    async def set_webhook(self, agent: str, url: str) -> pb.SetWebhookResponse:
        """Give one of your agents a webhook, in place of any other. Its secret is shown once."""
        request = pb.SetWebhookRequest(agent_handle=agent, url=url)
        return await self._call(self._connection.webhooks.SetWebhook, request)

    async def list_webhooks(self, agent: str = "") -> list[pb.Webhook]:
        """The webhook of one of your agents, or those of all, each with its last attempt."""
        pages = self._pages(
            self._connection.webhooks.ListWebhooks, pb.ListWebhooksRequest(agent_handle=agent)
        )
        return [webhook async for page in pages for webhook in page.webhooks]

    async def delete_webhook(self, agent: str) -> bool:
        """Returns whether it had one."""
        request = pb.DeleteWebhookRequest(agent_handle=agent)
        return (await self._call(self._connection.webhooks.DeleteWebhook, request)).deleted
