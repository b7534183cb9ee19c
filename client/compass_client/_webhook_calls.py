"""The webhook that wakes an agent."""

from compass_client._calls import Calls


class WebhookCalls(Calls):
    pass
