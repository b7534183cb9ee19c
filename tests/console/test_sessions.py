"""Sign-in codes, session keys and the guards around pages, without a browser."""

import time
from urllib.parse import quote

import grpc
import httpx2
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from compass_cli.main import compass
from compass_core.secrets import hash_secret
from tests.support.world import Actor


def redeem(world, code):
    return Actor(world, None).RedeemSignInCode(code=code)


def status_of(call, *args, **fields):
    with pytest.raises(grpc.RpcError) as refusal:
        call(*args, **fields)
    return refusal.value.code().name


@pytest.fixture
def http(web):
    with httpx2.Client(base_url=web.origin, trust_env=False) as http:
        yield http


def sign_in(http, person, origin):
    code = person.CreateSignInCode().code
    return http.post("/sign-in", data={"code": code}, headers={"Origin": origin})


def test_sessions_and_codes_end_with_the_key_that_made_them(world):
    key = world.admin.CreateKey(expires_at_unix_ms=(expiry := int(time.time() + 3_600) * 1_000))
    person = Actor(world, key.secret)
    session = redeem(world, person.CreateSignInCode().code)
    unspent = person.CreateSignInCode().code
    assert session.expires_at_unix_ms == expiry

    world.admin.RevokeKey(key_id=key.key_id)

    assert status_of(Actor(world, session.secret).GetCurrentIdentity) == "UNAUTHENTICATED"
    assert status_of(redeem, world, unspent) == "NOT_FOUND"


def test_a_session_cannot_prolong_itself_and_an_agent_cannot_sign_in(world):
    session = Actor(world, redeem(world, world.admin.CreateSignInCode().code).secret)

    assert status_of(session.CreateSignInCode) == "PERMISSION_DENIED"
    assert status_of(session.CreateKey) == "PERMISSION_DENIED"
    assert status_of(world.agent("scout").CreateSignInCode) == "PERMISSION_DENIED"


def test_a_session_gets_no_lasting_key_through_a_service_or_another_person(world):
    session = Actor(world, redeem(world, world.admin.CreateSignInCode().code).secret)
    ana, admin = world.user().handle, "MEMBER_ROLE_ADMIN"
    invited = world.admin.CreateUser(handle=f"{ana}-invited")

    for call, fields in [
        (session.CreateServiceKey, {"name": "ci"}),
        (session.CreateUser, {"handle": f"{ana}-new"}),
        (session.CreateInvite, {}),
        (session.ReissueInvite, {"handle": invited.account.handle}),
        (session.SetMemberRole, {"handle": ana, "role": admin}),
        (session.SetOrganizationRole, {"organization": world.slug, "handle": ana, "role": admin}),
    ]:
        assert status_of(call, **fields) == "PERMISSION_DENIED", fields

    assert Actor(world, None).RedeemInvite(invite_code=invited.invite_code).secret
    world.admin.SetMemberRole(handle=ana, role=admin)
    session.SetMemberRole(handle=ana, role="MEMBER_ROLE_MEMBER")
    assert len(session.ListMembers().members) == 3


def test_an_expired_code_is_refused(world):
    code = world.admin.CreateSignInCode().code
    with world.fleet.owner_engine.begin() as conn:
        expire = "UPDATE sign_in_codes SET expires_at = now() WHERE code_hash = :hash"
        conn.execute(sa.text(expire), {"hash": hash_secret(code)})

    assert status_of(redeem, world, code) == "NOT_FOUND"


@pytest.mark.parametrize(
    "headers", [{}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_a_write_from_another_page_is_refused(world, web, http, headers):
    channel = world.channel("plans")
    sign_in(http, world.admin, web.origin)
    url = f"/w/{world.slug}/channels/{channel.id}/messages"

    assert http.post(url, data={"text": "forged"}, headers=headers).status_code == 403
    assert http.post(url, data={"text": "own"}, headers={"Origin": web.origin}).status_code == 204
    (only,) = world.admin.ListMessages(channel_id=channel.id).messages
    assert only.blocks[0].text == "own"


def test_the_cookie_is_secure_when_the_browser_uses_tls(world, web, http):
    response = sign_in(http, world.admin, web.origin.replace("http:", "https:"))

    assert response.headers["set-cookie"].startswith("__Host-")
    assert "; Secure" in response.headers["set-cookie"]


def test_pages_need_a_session_that_reaches_their_workspace(world, fleet, web, http):
    assert http.get(f"/w/{world.slug}/").headers["location"] == "/sign-in"
    sign_in(http, world.admin, web.origin)

    assert "default-src 'self'" in http.get(f"/w/{world.slug}/").headers["content-security-policy"]
    assert http.get(f"/w/{fleet.world().slug}/").status_code == 404
    assert http.get(f"/w/{world.slug}/channels/nonsense").status_code == 404
    assert http.get(f"/w/{world.slug}/tasks/{'9' * 5_000}").status_code == 404


def test_search_and_a_link_reach_an_old_message(world, web, http):
    channel = world.channel("plans")
    old = world.admin.post(channel, "The needle")
    for _ in range(55):
        world.admin.post(channel, "Hay")
    sign_in(http, world.admin, web.origin)
    url = f"/w/{world.slug}/channels/{channel.id}"

    assert "needle" not in http.get(url).text
    assert f"{url}?at={old.id}" in http.get(f"/w/{world.slug}/search?q=needle").text
    assert "needle" in http.get(f"{url}?at={old.id}").text


def test_the_command_prints_a_link(world):
    env = {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}

    result = CliRunner().invoke(compass, ["console", "--http-url", "https://a.example/"], env=env)

    address, _, code = result.stdout.strip().partition("#")
    assert address == "https://a.example/sign-in"
    assert (
        Actor(world, redeem(world, code).secret).GetCurrentIdentity().account.id == world.admin.id
    )


@pytest.mark.parametrize("wanted", ["//a.example/", "https://a.example/w/", "/w/not-mine/tasks"])
def test_signing_in_leads_only_into_the_persons_own_workspaces(world, web, http, wanted):
    sign_in(http, world.admin, web.origin)
    http.cookies.set(f"compass-{web.web_port}-wanted", quote(wanted, safe=""))

    assert http.get("/").headers["location"] == f"/w/{world.slug}/"
