"""The guard and the URL parser, on values alone: nothing here opens a socket."""

from ipaddress import IPv4Address, ip_address, ip_network

import pytest

from compass_core.errors import InvalidArgument, StartupError
from compass_core.public_addresses import may_call
from compass_core.rules.webhook_urls import parse_url
from compass_core.settings import load_settings

PRIVATE_IPV4 = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.9 168.63.129.16
    169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1
    198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
"""
PUBLIC_IPV4 = "1.1.1.1 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 198.20.0.0 223.255.255.255"
PRIVATE_IPV6 = """
    :: ::1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1.1.1.1 100::1 2001::1 2001:db8::1 2002:7f00:1::
    3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1
"""


def in_every_form(ipv4):
    wrappers = ["", "::ffff:", "64:ff9b::", "2606:4700::5efe:", "2606:4700::200:5efe:"]
    return [ip_address(wrapper + ipv4) for wrapper in wrappers]


def test_an_ipv4_address_is_judged_alike_in_every_form():
    assert [a for each in PRIVATE_IPV4.split() for a in in_every_form(each) if may_call(a)] == []
    assert [a for each in PUBLIC_IPV4.split() for a in in_every_form(each) if not may_call(a)] == []


def test_only_global_unicast_ipv6_is_public():
    assert [each for each in PRIVATE_IPV6.split() if may_call(ip_address(each))] == []
    assert may_call(ip_address("2606:4700::1111"))
    assert may_call(ip_address("2001:4860::1"))


def test_an_allowed_network_opens_nothing_else():
    allowed = [ip_network("10.1.0.0/16"), ip_network("::1")]
    asked = ["10.1.2.3", "::ffff:10.1.2.3", "::1", "10.2.0.0", "127.0.0.1", "64:ff9b::10.1.2.3"]

    assert [each for each in asked if may_call(ip_address(each), allowed)] == asked[:3]


def test_the_setting_takes_networks_and_addresses_and_names_a_bad_one(monkeypatch):
    monkeypatch.setenv("COMPASS_DATABASE_URL", "postgresql://unused/unused")
    monkeypatch.setenv("COMPASS_WEBHOOK_ALLOWED_NETWORKS", " 10.1.0.0/16, ::1 127.0.0.1,")
    allowed = load_settings().webhook_allowed_networks
    assert list(map(str, allowed)) == ["10.1.0.0/16", "::1/128", "127.0.0.1/32"]
    assert may_call(IPv4Address("10.1.0.9"), allowed)

    monkeypatch.setenv("COMPASS_WEBHOOK_ALLOWED_NETWORKS", "10.1.2.3/8")
    with pytest.raises(StartupError, match=r"ALLOWED_NETWORKS: .* 10\.1\.2\.3/8 has host bits"):
        load_settings()


@pytest.mark.parametrize(
    ("typed", "origin", "target"),
    [
        (" HTTPS://Example.COM:443\n", "https://example.com", "/"),
        (
            "http://example.com:8080/a%2Fb?x=1&y=[2]#top",
            "http://example.com:8080",
            "/a%2Fb?x=1&y=[2]",
        ),
        ("https://straße.example/wake up/é", "https://xn--strae-oqa.example", "/wake%20up/%C3%A9"),
        ("https://me:secret@[2606:4700:0::1]:444?k", "https://[2606:4700::1]:444", "/?k"),
    ],
)
def test_urls_are_read_as_people_type_them(typed, origin, target):
    url = parse_url(typed)

    assert (url.origin, url.target) == (origin, target)


@pytest.mark.parametrize(
    "typed",
    [
        "example.com/hush",
        "ftp://example.com/hush",
        "https:///hush",
        "https://example.com:hush",
        "https://example.com:0/hush",
        "https://exa mple.com/hush",
        "https://example..com/hush",
        "https://[fe80::1%eth0]/hush",
        "https://example.com/hush\r\nHost: other",
        "https://example.com/hush\0",
        "https://example.com/" + "hush" * 600,
    ],
    ids=lambda typed: ascii(typed[:40]),
)
def test_a_bad_url_is_refused_without_being_quoted(typed):
    with pytest.raises(InvalidArgument) as refusal:
        parse_url(typed)

    assert "hush" not in str(refusal.value)
