"""`compass whoami`, `compass key`, `compass user` and `compass service-key`."""

import time
from datetime import datetime
from typing import TypeVar

import click

from compass.v1 import comms_pb2, identity_pb2
from compass_cli.commands.identity.workspaces import Role, role_argument, say_members
from compass_cli.common.names import handle
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import with_client
from compass_cli.common.times import expires_option
from compass_client import Client, FailedPrecondition

_Listed = TypeVar("_Listed", identity_pb2.Key, identity_pb2.Invite)


@click.command()
@json_option
@with_client
async def whoami(client: Client, as_json: bool) -> None:
    """Show whose key is in use, and the workspaces that it reaches."""
    identity = await client.whoami()
    if as_json:
        say_json(as_dict(identity))
        return
    say(f"@{identity.account.handle} ({_kind(identity.account)})")
    for access in identity.workspaces:
        level = identity_pb2.GrantLevel.Name(access.level).removeprefix("GRANT_LEVEL_").lower()
        say(f"workspace {access.slug}: {level}")
    if not identity.workspaces:
        hint("This key reaches no workspace. An admin can change that with `compass grant`.")
    elif not identity.workspace_slug:
        hint("It has lost access to its default workspace. Name one with --workspace.")


def _kind(account: comms_pb2.Account) -> str:
    if account.HasField("agent"):
        return "agent"
    if account.user.service:
        return "service"
    return "admin" if account.user.role == comms_pb2.USER_ROLE_ADMIN else "member"


@click.group()
def key() -> None:
    """Create, list and revoke your keys and your agents'."""


@key.command("create")
@click.argument("agent", required=False, callback=handle)
@expires_option
@json_option
@with_client
async def create_key(
    client: Client, agent: str | None, expires: datetime | None, as_json: bool
) -> None:
    """Print a new key for AGENT, or a personal one. It cannot be shown again."""
    created = await client.create_key(agent or "", expires_at=expires)
    if as_json:
        say_json(as_dict(created, expires_at_unix_ms=_unix_ms(expires)))
        return
    say(created.secret)
    whose = f"the key of @{agent}" if agent else "a personal key, with all your rights"
    hint(f"That is {whose}. It is shown only once; pass it as COMPASS_KEY.")
    _say_expiry(expires)


def _unix_ms(expires: datetime | None) -> int:
    return int(expires.timestamp() * 1_000) if expires else 0


def _say_expiry(expires: datetime | None) -> None:
    hint(f"It expires {local_time(_unix_ms(expires))}." if expires else "It never expires.")


@key.command("list")
@click.argument("agent", required=False, callback=handle)
@click.option("--all", "everything", is_flag=True, help="Include revoked and expired keys.")
@json_option
@with_client
async def list_keys(client: Client, agent: str | None, everything: bool, as_json: bool) -> None:
    """List the keys of AGENT, or all of yours and your agents'."""
    _say_keys(await client.list_keys(agent or ""), everything, as_json)


def _say_keys(keys: list[identity_pb2.Key], everything: bool, as_json: bool) -> None:
    keys = [each for each in keys if everything or key_works(each)]
    if as_json:
        say_json([as_dict(each) for each in keys])
        return
    say_table(
        ("KEY", "FOR", "CREATED", "LAST USED", "STATE"),
        (
            (
                each.prefix,
                _holder(each),
                local_time(each.created_at_unix_ms),
                local_time(each.last_used_at_unix_ms) if each.last_used_at_unix_ms else "never",
                _state(each),
            )
            for each in keys
        ),
    )


@key.command("revoke")
@click.argument("typed", metavar="KEY")
@with_client
async def revoke_key(client: Client, typed: str) -> None:
    """End a key within two seconds. KEY is its beginning, as `compass key list` shows it."""
    found = _find(await client.list_keys(), typed, "keys", "key list")
    await client.revoke_key(found.id)
    say(f"Revoked {found.prefix} ({_holder(found)}).")


def _find(listed: list[_Listed], typed: str, what: str, command: str) -> _Listed:
    typed = typed.strip().lower()
    matches = [each for each in listed if typed == each.id or typed.startswith(each.prefix)]
    # What was typed may be a whole key, so no error repeats it.
    if not matches:
        raise click.ClickException(
            f"None of your {what} begins like that. See `compass {command}`."
        )
    if len(matches) > 1:
        candidates = ", ".join(f"{each.id} ({_holder(each)})" for each in matches)
        raise click.ClickException(f"Several {what} begin like that. Give one id: {candidates}.")
    return matches[0]


def _holder(each: identity_pb2.Key | identity_pb2.Invite) -> str:
    if isinstance(each, identity_pb2.Invite):
        return f"@{each.user_handle}" if each.user_handle else "anyone with a key"
    if each.agent_handle:
        return f"agent @{each.agent_handle}" + " (--as)" * each.temporary
    if each.service_handle:
        return f"@{each.service_handle}"
    return "console" if each.parent_key_id else "personal"


def key_works(each: identity_pb2.Key) -> bool:
    return not (each.revoked_at_unix_ms or 0 < each.expires_at_unix_ms <= time.time() * 1_000)


def _state(each: identity_pb2.Key) -> str:
    if not key_works(each):
        return "revoked" if each.revoked_at_unix_ms else "expired"
    return f"expires {local_time(each.expires_at_unix_ms)}" if each.expires_at_unix_ms else "active"


@click.group()
def user() -> None:
    """Invite, list, promote and remove people."""


@user.command("create")
@click.argument("name", callback=handle)
@click.option("--display-name", default="", help="Their name for people.")
@json_option
@with_client
async def create_user(client: Client, name: str, display_name: str, as_json: bool) -> None:
    """Add a person and print their invite code. For admins."""
    created = await client.create_user(name, display_name=display_name)
    if as_json:
        say_json(as_dict(created))
        return
    _say_invite(name, created.invite_code)


@user.command("reinvite")
@click.argument("name", callback=handle)
@with_client
async def reinvite(client: Client, name: str) -> None:
    """Replace a person's lost or expired invite code. For admins."""
    _say_invite(name, await client.reissue_invite(name))


def _say_invite(name: str, code: str) -> None:
    say(code)
    hint(
        f"That is the invite of @{name}. `compass user redeem CODE` turns it into their key, "
        "once, within seven days."
    )


@user.command("redeem")
@click.argument("code")
@click.option("--join", is_flag=True, help="Join as the person whose key is in use instead.")
@json_option
@with_client
async def redeem(client: Client, code: str, join: bool, as_json: bool) -> None:
    """Turn an invite code into your first key."""
    try:
        redeemed = await (client if join else client.with_key("")).redeem_invite(code)
    except FailedPrecondition as error:
        raise click.ClickException(f"{error} Set it as COMPASS_KEY and add --join.") from None
    if as_json:
        say_json(as_dict(redeemed))
    elif redeemed.secret:
        say(redeemed.secret)
        hint("That is your key. It is shown only once; pass it as COMPASS_KEY.")
    else:
        say(f"Joined {redeemed.workspace_slug}. Choose it with --workspace or COMPASS_WORKSPACE.")


@user.command("list")
@json_option
@with_client
async def list_users(client: Client, as_json: bool) -> None:
    """List the people of this workspace."""
    say_members(await client.list_workspace_members(), as_json)


@user.command("invite")
@with_client
async def invite(client: Client) -> None:
    """Print an invite for a person who has a key already. For admins."""
    say(await client.create_invite())
    hint("They join with `compass user redeem CODE --join`, once, within seven days.")


@user.command("invites")
@json_option
@with_client
async def list_invites(client: Client, as_json: bool) -> None:
    """List the invites that can still be redeemed. For admins."""
    invites = await client.list_invites()
    if as_json:
        say_json([as_dict(each) for each in invites])
        return
    say_table(
        ("INVITE", "FOR", "BY", "CREATED", "EXPIRES"),
        (
            (
                each.prefix,
                _holder(each),
                each.created_by_handle,
                local_time(each.created_at_unix_ms),
                local_time(each.expires_at_unix_ms) if each.expires_at_unix_ms else "never",
            )
            for each in invites
        ),
    )


@user.command("revoke-invite")
@click.argument("typed", metavar="CODE")
@with_client
async def revoke_invite(client: Client, typed: str) -> None:
    """End an invite. CODE is its beginning, as `compass user invites` shows it. For admins."""
    found = _find(await client.list_invites(), typed, "invites", "user invites")
    await client.revoke_invite(found.id)
    removed = f", and removed @{found.user_handle}" if found.user_handle else ""
    say(f"Revoked {found.prefix}{removed}.")


@user.command("role")
@click.argument("name", metavar="USER", callback=handle)
@role_argument
@with_client
async def set_role(client: Client, name: str, role: Role) -> None:
    """Set a person's role in this workspace. For admins."""
    await client.set_member_role(name, role)
    say(f"The role of @{name} is now {role}.")


@user.command("remove")
@click.argument("name", metavar="USER", callback=handle)
@with_client
async def remove_user(client: Client, name: str) -> None:
    """Take a person and their agents out of this workspace. For admins."""
    await client.remove_member(name)
    say(f"Removed @{name}, and revoked their agents' grants.")


@click.group("service-key")
def service_key() -> None:
    """Manage this workspace's keys for automation. For admins."""


@service_key.command("create")
@click.argument("name", callback=handle)
@expires_option
@with_client
async def create_service_key(client: Client, name: str, expires: datetime | None) -> None:
    """Print a new key that acts as NAME.service. It cannot be shown again."""
    say((await client.create_service_key(name, expires_at=expires)).secret)
    _say_expiry(expires)


@service_key.command("list")
@click.option("--all", "everything", is_flag=True, help="Include revoked and expired keys.")
@json_option
@with_client
async def list_service_keys(client: Client, everything: bool, as_json: bool) -> None:
    """List the service keys."""
    _say_keys(await client.list_service_keys(), everything, as_json)


@service_key.command("revoke")
@click.argument("typed", metavar="KEY")
@with_client
async def revoke_service_key(client: Client, typed: str) -> None:
    """End a service key within two seconds. KEY is its beginning, as listed."""
    found = _find(await client.list_service_keys(), typed, "keys", "service-key list")
    await client.revoke_service_key(found.id)
    say(f"Revoked {found.prefix} ({_holder(found)}).")
