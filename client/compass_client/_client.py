"""The client: settings, a connection and every unary call."""

import copy
import os
from typing import Self

from compass_client._calls.access_lists import AccessListCalls
from compass_client._calls.budgets import BudgetCalls
from compass_client._calls.events import EventCalls
from compass_client._calls.identity import IdentityCalls
from compass_client._calls.notifiers import NotifierCalls
from compass_client._calls.oversight import OversightCalls
from compass_client._calls.polling import PollingCalls
from compass_client._calls.replies import ReplyCalls
from compass_client._calls.requests import RequestCalls
from compass_client._calls.review import ReviewCalls
from compass_client._calls.schedules import ScheduleCalls
from compass_client._calls.spawning import SpawnCalls
from compass_client._calls.tasks import TaskCalls
from compass_client._calls.teams import TeamCalls
from compass_client._calls.webhooks import WebhookCalls
from compass_client._connection import Connection
from compass_client._settings import make_credentials, resolve_settings


class Client(
    AccessListCalls,
    BudgetCalls,
    ReviewCalls,
    NotifierCalls,
    TeamCalls,
    EventCalls,
    IdentityCalls,
    OversightCalls,
    PollingCalls,
    ReplyCalls,
    RequestCalls,
    ScheduleCalls,
    SpawnCalls,
    TaskCalls,
    WebhookCalls,
):
    """Calls Compass with one key. It connects on first use; close it, or use `async with`.

    An argument left out is read from COMPASS_URL, COMPASS_KEY, COMPASS_WORKSPACE, COMPASS_TLS or
    COMPASS_TLS_CA_FILE; failing that, the URL and key are those of a default `compass up`.

    TLS is on beyond loopback, or with a `ca_file`, unless `tls` says otherwise. `timeout` bounds
    one attempt at a call, and `retry_for` the seconds spent retrying it after the first failure.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        workspace: str | None = None,
        tls: bool | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 30,
        retry_for: float = 30,
    ) -> None:
        endpoint, self._credentials = resolve_settings(url, key, workspace, tls, ca_file)
        self._connection = Connection(endpoint, timeout, retry_for)
        self._owns_connection = True

    def with_key(self, key: str, *, workspace: str | None = None) -> Self:
        """A client for another key on the same connection. It lasts until this one is closed."""
        other = copy.copy(self)
        other._credentials = make_credentials(
            key, self._credentials.workspace if workspace is None else workspace
        )
        other._owns_connection = False
        return other

    def in_workspace(self, workspace: str) -> Self:
        """The same key in another of its workspaces, on the same connection."""
        return self.with_key(self._credentials.key, workspace=workspace)

    async def close(self) -> None:
        if self._owns_connection:
            await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._connection.endpoint.url}>"
