"""A personal key that is typed into a form, for the one request that needs it."""

from starlette.requests import Request

from compass.v1.comms_pb2 import Account
from compass_client import Client, InvalidArgument, SettingsError, Unauthenticated
from compass_web.console.names import kind_of


async def holder_of(request: Request, typed: str) -> tuple[Client, Account]:
    """A client with that key, in the request's workspace if it has one, and whose key it is."""
    api: Client = request.app.state.api
    # Its whole line of an `env` file may have been pasted.
    key = typed.rpartition("=")[2].strip().strip("'\"")
    try:
        account = (await api.with_key(key, workspace="").whoami()).account
    except (SettingsError, Unauthenticated):
        raise InvalidArgument("That key is wrong, expired or revoked. Paste all of it.") from None
    if kind_of(account) != "person":
        raise InvalidArgument("That key is not a person's. Paste your personal key.")
    return api.with_key(key, workspace=request.path_params.get("workspace", "")), account
