"""One tool call's client, and the names behind the ids that the API returns."""

from collections.abc import Iterable

from cachetools import TTLCache

from compass.v1 import comms_pb2, identity_pb2
from compass_client import Client

# By (viewer, workspace, account). The API can only list every account, which is too much to do for
# each call. Handles never change; entries expire because an account can come into sight.
_KNOWN: TTLCache[tuple[str, str, str], str | None] = TTLCache(maxsize=100_000, ttl=300)


def account_type(account: comms_pb2.Account) -> str:
    return "SERVICE" if account.user.service else str(account.WhichOneof("kind")).upper()


class Session:
    def __init__(
        self, client: Client, identity: identity_pb2.GetCurrentIdentityResponse, workspace: str
    ) -> None:
        self.client = client
        self.identity = identity
        self.me = identity.account
        self._workspace = workspace

    async def names(self, account_ids: Iterable[str]) -> dict[str, str]:
        """Of those that the caller sees. An agent's is `owner/name`, unlike any person's."""
        keys = {each: (self.me.id, self._workspace, each) for each in account_ids if each}
        found = {each: _KNOWN.get(key) for each, key in keys.items()}
        if any(key not in _KNOWN for key in keys.values()):
            accounts = {account.id: account for account in await self.client.list_accounts()}
            for each, key in keys.items():
                found[each] = _KNOWN[key] = _name(each, accounts)
        return {each: name for each, name in found.items() if name}


def _name(account_id: str, accounts: dict[str, comms_pb2.Account]) -> str | None:
    if (account := accounts.get(account_id)) is None:
        return None
    owner = accounts.get(account.agent.owner_user_id)
    return f"{owner.handle}/{account.handle}" if owner else account.handle
