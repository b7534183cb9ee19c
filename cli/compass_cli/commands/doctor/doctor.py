"""`compass doctor`."""

import asyncio
import os
import ssl
from pathlib import Path

import click
import platformdirs

from compass.v1 import identity_pb2
from compass.v1.identity_pb2 import GetCurrentIdentityResponse as Identity
from compass_cli.coding.harnesses import HARNESSES
from compass_cli.coding.project import Project
from compass_cli.commands.doctor.findings import Broken, Findings, Setting
from compass_cli.commands.doctor.progress import check_progress
from compass_cli.commands.doctor.round_trip import check_round_trip
from compass_cli.commands.identity.identity import key_works
from compass_cli.common.output import counted, enum_word, json_option
from compass_cli.common.session import acting_as, as_option, with_client
from compass_client import Client, CompassError, Unauthenticated, Unavailable
from compass_client._settings import Credentials, Endpoint, resolve_settings

_CONNECT_SECONDS = 5


@click.command()
@as_option
@json_option
@click.pass_context
def doctor(ctx: click.Context, agent: str | None, as_json: bool) -> None:
    """Check the settings, server, key, grant and a real round trip, and name the broken part.

    It posts in a channel of its own, and touches no agent's mail. The exit status is 1 if a check
    fails.
    """
    findings = Findings(as_json)
    workspace = ctx.find_root().params.get("workspace")
    try:
        endpoint, credentials = resolve_settings(None, None, workspace, None, None)
    except CompassError as error:
        findings.fail(str(error))
    else:
        findings.add_settings(_sources(endpoint, credentials, workspace is not None))
        _examine(findings, endpoint, credentials, agent)
    findings.skip_the_rest()
    _check_coding_agents(findings)
    findings.finish()
    if findings.broken:
        raise click.ClickException(f"The {findings.broken} check failed.")


def _check_coding_agents(findings: Findings) -> None:
    for harness in HARNESSES.values():
        if project := Project.around(Path.cwd(), harness):
            where, wakes = f"{harness.title} in {project.folder}", project.wakes()
            try:
                is_current = not project.edits_to_connect(wake=wakes)
            except click.ClickException as error:
                findings.add("project", "warning", error.message)
                continue
            if is_current:
                findings.add("project", "ok", f"{where} is connected.")
            else:
                cure = f"Run `compass connect {harness.name}{' --no-wake' * (not wakes)}` there."
                detail = f"{where} has other settings than connecting would give it today."
                findings.add("project", "warning", detail, cure)


def _sources(endpoint: Endpoint, credentials: Credentials, has_flag: bool) -> dict[str, Setting]:
    def setting(name: str, value: str, otherwise: str) -> tuple[str, Setting]:
        is_set = os.environ.get(name, "").strip()
        return name, Setting(value, "environment" if is_set else otherwise)

    local_fleet = str(platformdirs.user_data_path("compass") / "env")
    key, ca_file = credentials.key, os.environ.get("COMPASS_TLS_CA_FILE", "").strip()
    settings = dict(
        [
            setting("COMPASS_URL", endpoint.url, local_fleet),
            setting("COMPASS_KEY", "set" if key else "none", local_fleet if key else "default"),
            setting("COMPASS_WORKSPACE", credentials.workspace or "the key's first", "default"),
            setting("COMPASS_TLS", "on" if endpoint.tls else "off", "default"),
            setting("COMPASS_TLS_CA_FILE", ca_file or "none", "default"),
        ]
    )
    if has_flag:
        settings["COMPASS_WORKSPACE"] = Setting(credentials.workspace, "--workspace")
    return settings


@with_client
async def _examine(
    client: Client,
    findings: Findings,
    endpoint: Endpoint,
    credentials: Credentials,
    agent: str | None,
) -> None:
    try:
        identity = await _check_server(client, findings, endpoint, credentials)
        async with acting_as(client, agent) as subject:
            if agent:
                identity = await _identity_of_new_key(subject, agent)
                _check_agents_keys(findings, agent, await client.list_keys(agent))
            else:
                account = identity.account
                kind = "an agent" if account.HasField("agent") else "a person"
                kind = "a service" if account.user.service else kind
                findings.add("key", "ok", f"@{account.handle}, {kind}")
            await _check_access(subject, findings, identity, credentials.workspace)
    except Broken as broken:
        findings.fail(broken.detail, broken.cure)
    except CompassError as error:
        findings.fail(str(error))


async def _identity_of_new_key(client: Client, agent: str) -> Identity:
    try:
        return await client.in_workspace("").whoami()
    except Unauthenticated:
        raise Broken(
            f"A new key for @{agent} is refused: it is suspended, or an agent that spawned it is.",
            f"`compass agent suspend {agent} --undo` ends its own suspension.",
        ) from None


def _check_agents_keys(findings: Findings, agent: str, keys: list[identity_pb2.Key]) -> None:
    """Its own, and not the temporary one with which the other checks are made."""
    own = [each for each in keys if not each.temporary]
    cure = f"`compass key create {agent}` makes one."
    if working := sum(map(key_works, own)):
        findings.add("key", "ok", f"@{agent}, an agent with {counted(working, 'working key')}")
    elif own:
        raise Broken(f"Every key of @{agent} is revoked or has expired.", cure)
    else:
        findings.add("key", "warning", f"@{agent} has no key yet, so only --as can run it.", cure)


async def _check_access(
    client: Client, findings: Findings, identity: Identity, wanted: str
) -> None:
    account = identity.account
    access = _check_workspace(findings, identity, wanted)
    level = enum_word(identity_pb2.GrantLevel, access.level)
    if level == "read":
        cure = f"If it should, an admin runs {_granting(identity)}."
        findings.add("grant", "warning", "read: the agent gets mail, but cannot post.", cure)
        return
    findings.add("grant", "ok", level)
    await check_round_trip(client.in_workspace(access.slug), findings, account)
    await check_progress(client.in_workspace(access.slug), findings, account)


async def _check_server(
    client: Client, findings: Findings, endpoint: Endpoint, credentials: Credentials
) -> Identity:
    answers = f"{endpoint.url} answers, {'with' if endpoint.tls else 'without'} TLS."
    try:
        # Without any key, the SDK would not ask the server at all.
        identity = await client.with_key(credentials.key or "none", workspace="").whoami()
    except Unavailable as error:
        raise await _why_unreachable(endpoint, str(error).rpartition("The cause: ")[2]) from None
    except Unauthenticated as error:
        findings.add("server", "ok", answers)
        cure = "Set COMPASS_KEY to a key of this server: `compass key create [AGENT]` makes one."
        if not credentials.key:
            raise Broken(f"There is no key for {endpoint.url}.", cure) from None
        # The server does not tell the holder of a refused key which it is.
        cure += " A suspension ends with `compass agent suspend AGENT --undo`."
        raise Broken(str(error), cure) from None
    findings.add("server", "ok", answers)
    return identity


async def _why_unreachable(endpoint: Endpoint, cause: str) -> Broken:
    url = endpoint.url
    try:
        await _connect(url, None)
    except OSError:
        return Broken(
            f"Nothing accepts connections at {url}: {cause}",
            "Start Compass (`compass up`), or correct COMPASS_URL.",
        )
    speaks_tls = await _speaks_tls(url)
    if speaks_tls and not endpoint.tls:
        return Broken(f"{url} uses TLS, and this client does not.", "Set COMPASS_TLS=on.")
    if endpoint.tls and not speaks_tls:
        return Broken(
            f"This client uses TLS, and {url} does not.",
            "Give the server a certificate or, on a network that you trust, set COMPASS_TLS=off.",
        )
    if speaks_tls and any(word in cause.lower() for word in ("handshake", "certificate", "peer")):
        return Broken(
            f"The certificate of {url} was not accepted: {cause}",
            "Set COMPASS_TLS_CA_FILE to its issuer, and use a host name that it holds.",
        )
    return Broken(
        f"{url} accepts connections, but does not serve: {cause}",
        "Check that COMPASS_URL has the gRPC port, and that the API node reaches PostgreSQL.",
    )


async def _speaks_tls(url: str) -> bool:
    # Any certificate will do, since nothing is sent after the handshake.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    try:
        await _connect(url, context)
    except OSError:
        return False
    return True


async def _connect(url: str, context: ssl.SSLContext | None) -> None:
    host, _, port = url.rpartition(":")
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(host.strip("[]"), int(port), ssl=context)
    except UnicodeError:  # A host name with an empty or overlong label.
        raise OSError from None
    writer.transport.abort()


def _granting(identity: Identity) -> str:
    return f"`compass grant OWNER/{identity.account.handle} write`"


def _check_workspace(
    findings: Findings, identity: Identity, wanted: str
) -> identity_pb2.WorkspaceAccess:
    reached = {each.slug: each for each in identity.workspaces}
    cure = "Ask an admin of the workspace for an invite."
    if is_agent := identity.account.HasField("agent"):
        cure = f"An admin lets it in with {_granting(identity)}."
    if not reached and is_agent:
        findings.add("workspace", "skipped", "The agent is in none.")
        raise Broken("The agent has no grant in any workspace.", cure)
    if not reached:
        raise Broken("The key reaches no workspace.", cure)
    if (access := reached.get(wanted.lower() or next(iter(reached)))) is None:
        raise Broken(
            f"The key does not reach {wanted!r}, only: {', '.join(reached)}.",
            f"Correct COMPASS_WORKSPACE or --workspace. {cure}",
        )
    findings.add("workspace", "ok", access.slug)
    return access
