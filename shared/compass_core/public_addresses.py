"""Which addresses a webhook may be called at.

The ranges are spelt out because `ipaddress.is_global` differs between patch releases of Python,
and passes multicast and most IPv6 forms that wrap an IPv4 address.
"""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

IPAddress = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_MARKS = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",  # Carrier NAT.
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host services.
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",  # Protocol assignments.
        "192.0.2.0/24",  # Documentation.
        "192.88.99.0/24",  # 6to4 relays.
        "192.168.0.0/16",
        "198.18.0.0/15",  # Benchmarking.
        "198.51.100.0/24",  # Documentation.
        "203.0.113.0/24",  # Documentation.
        "224.0.0.0/3",  # Multicast, reserved and broadcast.
        "2001::/23",  # Protocol assignments, Teredo among them.
        "2001:db8::/32",  # Documentation.
        "2002::/16",  # 6to4.
        "3fff::/20",  # Documentation.
    )
]


def may_call(address: IPAddress, allowed: Iterable[Network] = ()) -> bool:
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        address = address.ipv4_mapped
    return _is_public(address) or any(address in network for network in allowed)


def _is_public(address: IPAddress) -> bool:
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[12:])
        # A host with IPv6 alone reaches every IPv4 server this way.
        if address in _NAT64:
            return _is_public(wrapped)
        if address not in _GLOBAL_UNICAST:
            return False
        if address.packed[8:12] in _ISATAP_MARKS and not _is_public(wrapped):
            return False
    return not any(address in network for network in _NOT_PUBLIC)
